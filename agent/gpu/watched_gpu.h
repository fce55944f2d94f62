/* What the watch knows of one GPU, and makes of its readings and its XIDs. */
#pragma once

#include <stdio.h>

#include "gpu/readings.h"
#include "gpu/xids.h"
#include "state/gpu_inventory.h"

typedef struct WatchedGpu {
    const GpuDevice *gpu;
    size_t position;
    FILE *stream;
    Sensor sensor; /* with no device once it has failed */
    bool is_heard; /* its events are registered, or it has none */
    CheckResults results;
    char *told;
    bool was_up[NVML_LINK_LIMIT];
    int64_t link_fails_ms[NVML_LINK_LIMIT]; /* 0 unless it is down */
    int slowdown_changes;                   /* looks in a row that disagree with the result */
} WatchedGpu;

/* Takes the XIDs from before the watch. */
void watched_begin(WatchedGpu *watched);
void watched_look(WatchedGpu *watched);
/* Returns false if it concerns only the process that caused it. */
bool watched_take_xid(WatchedGpu *watched, Xid xid);
void watched_take_ecc_error(WatchedGpu *watched);
/* Writes the results if they have changed. */
void watched_tell(WatchedGpu *watched);
