/* The boot and the GPUs' health, for Prometheus. */
#pragma once

#include "serve/situation.h"

/* In the text format that node_exporter's textfile collector reads. The caller frees it. */
char *metrics_format(const Verdict *verdict, const Timeline *timeline, const Situation *situation);
