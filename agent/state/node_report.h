/* What `serve` has done to the Node in this boot. `init` is ready only once this says so. */
#pragma once

#include "base/error.h"
#include "state/files.h"

typedef struct NodeReport {
    bool registered; /* the Node exists */
    bool ready;      /* it has GpuNodeReady=True and offers its GPUs */
    Error obstacle;  /* why the API server cannot be reached or refuses; code 0 if it does not */
} NodeReport;

/* Replaces a file in RUN_DIRECTORY. */
int node_report_publish(const NodeReport *report, Error *err);
/* All false before `serve` has published one. */
void node_report_read(NodeReport *ret);
