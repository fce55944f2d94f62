/* What `gpuboot gpu-probe` does, in a child of its own for each GPU. */
#pragma once

#include "gpu/nvml.h"
#include "state/gpu_inventory.h"
#include "types/health.h"

typedef enum ProbeChanges {
    PROBE_READ_ONLY,
    PROBE_SET_UP,     /* turns persistence on */
    PROBE_SET_UP_MPS, /* and leaves the GPU to one process, the MPS server */
} ProbeChanges;

/*
 * Fills ret with one GPU as far as it gets. Fails with -EAGAIN while the fabric is not ready, and
 * with -EINTR if CUDA has not started but may in another process. A warning is no failure here.
 */
int probe_gpu(const char *address, ProbeChanges changes, const HealthConfig *health,
              GpuInventory *ret, Error *err);
/* Undoes PROBE_SET_UP_MPS, and checks nothing. */
int probe_undo_mps(const char *address, Error *err);
/* The GPUs that this process can reach, as {count, addresses, busy}. A busy one has processes. */
int probe_list(cJSON *ret, Error *err);
