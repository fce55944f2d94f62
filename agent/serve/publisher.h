/* Gives one verdict to the views on the machine: the report, the metrics and the console. */
#pragma once

#include "serve/situation.h"
#include "state/node_report.h"

typedef struct Publisher {
    char *metrics_path;
    bool report_has_failed;
    bool metrics_have_failed;
    char *told_console;
} Publisher;

/* shown is the timeline for people. Lowers *wake_ms if a file has to be tried again. */
void publisher_publish(Publisher *publisher, const Situation *situation, const NodeReport *report,
                       const Timeline *shown, int64_t *wake_ms);
