/* About a minute of load on all GPUs at once, each in a child. No pod may hold one. */
#pragma once

#include "gpu/discover.h"
#include "state/gpu_inventory.h"

/* Fails with -EBUSY if a process is using one of these. */
int deep_check_idle(const GpuHardware *hardware, int64_t deadline_ms, Error *err);
/* On those that have no fault. It gives them results, and judges none. */
void deep_run(GpuInventory *inventory, int64_t deadline_ms);
/* Each GPU's deep results, by its UUID. The caller frees it. */
cJSON *deep_results_to_json(const GpuInventory *inventory);
/* Gives each GPU its own. Returns whether every GPU without a fault has some. */
bool deep_results_apply(const cJSON *json, GpuInventory *inventory);
/* Takes out of json the GPUs on which a check could not run and none has failed. */
void deep_results_drop_unfinished(cJSON *json);
