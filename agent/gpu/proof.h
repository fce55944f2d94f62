/* Proves that a container gets a GPU: one is started as a pod's would be, and runs the test kernel.
 */
#pragma once

#include "state/gpu_inventory.h"
#include "types/config.h"

/* On the first GPU that has passed. containerd must be up. */
int proof_run(const Config *config, const GpuInventory *inventory, bool uses_mps,
              const char *program, int64_t deadline_ms, Error *err);
