/* What `serve` makes of the node, and how far it has got with telling the cluster. */
#pragma once

#include "state/plan.h"
#include "types/verdict.h"

typedef struct NodeReport {
    /* What it has acted on, so that `init` cannot take an old answer for a new one. */
    PlanId plan;
    int64_t timeline_ms; /* the timeline's updated_ms */
    pid_t pid;           /* 0 in 0.1.0's report, which has no verdict either */
    Verdict verdict;
    bool registered; /* the Node exists */
    /* gpuboot's own part is done, and the Node says so. Another's plugin may be yet to come. */
    bool ready;
    Error obstacle; /* why the API server cannot be reached or refuses; code 0 if it does not */
    int64_t unwatched_since_ms; /* for the next `serve`; 0 while the GPUs' watcher works */
} NodeReport;

int node_report_publish(const NodeReport *report, Error *err);
/* Zeroed before `serve` has published one. */
void node_report_read(NodeReport *ret);
void node_report_clear(NodeReport *report);
#define AUTO_NODE_REPORT AUTO(node_report_clear)
