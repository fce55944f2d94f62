/* The verdicts that compare a GPU with the others of its node, or with its instance type. No I/O.
 */
#pragma once

#include "catalog/gpu_types.h"
#include "state/gpu_inventory.h"

/* Whether NVML has answered all that the checks ask. */
bool siblings_include(const GpuDevice *gpu);
/* nvlink, peers, siblings and each GPU's closeness. pairs is as in pairs.h, or NULL, as type may
 * be. */
void siblings_judge(const GpuType *type, const cJSON *pairs, GpuInventory *inventory);
/* Warns of the deep checks' rates that lag behind. */
void siblings_judge_rates(GpuInventory *inventory);
