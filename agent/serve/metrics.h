/* The boot and the GPUs' health, for Prometheus and for the Node. The caller frees the results. */
#pragma once

#include "serve/situation.h"

/* In the text format that node_exporter's textfile collector reads. */
char *metrics_format(const Verdict *verdict, const Timeline *timeline, const Situation *situation);
/* "config 0.30+0.01*, driver 0.31+41.20*": each step's start and length, and * if critical. */
char *metrics_timeline_line(const Timeline *timeline);
