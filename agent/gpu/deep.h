/* About a minute of load on all GPUs at once, each in a child. No pod may hold one. */
#pragma once

#include "state/gpu_inventory.h"

/* On those that have no fault. It gives them results, and judges none. */
void deep_run(GpuInventory *inventory, int64_t deadline_ms);
/* Each GPU's deep results, by its UUID. The caller frees it. */
cJSON *deep_results_to_json(const GpuInventory *inventory);
/* Gives each GPU its own. Returns whether every GPU without a fault has some. */
bool deep_results_apply(const cJSON *json, GpuInventory *inventory);
