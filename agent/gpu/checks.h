/* Checks the GPUs side by side, each in a child. */
#pragma once

#include "gpu/job.h"
#include "state/gpu_inventory.h"

/* Leaves alone those that the inventory has as passed: a pod may hold them. */
void checks_run(const GpuJob *job, const char *module_version, GpuInventory *inventory);
