/* Proves that a container gets a GPU: one is started as a pod's would be, and runs the test kernel.
 */
#pragma once

#include "state/gpu_inventory.h"
#include "types/config.h"

/*
 * On the first GPU that has passed. containerd must be up. It goes past MPS, whose server would
 * stay and keep the GPU from the user's checks.
 */
int proof_run(const Config *config, const GpuInventory *inventory, const char *program,
              bool is_beside_kubelet, int64_t deadline_ms, Error *err);
