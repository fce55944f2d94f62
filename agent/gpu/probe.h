/* What `gpuboot gpu-probe` does, in a child of its own for each GPU. */
#pragma once

#include "gpu/nvml.h"
#include "state/gpu_inventory.h"

typedef enum ProbeChanges {
    PROBE_READ_ONLY,
    PROBE_SET_UP,     /* turns persistence on */
    PROBE_SET_UP_MPS, /* and leaves the GPU to one process, the MPS server */
} ProbeChanges;

/* Fills ret with one GPU as far as it gets. Fails with -EAGAIN while the fabric is not ready. */
int probe_gpu(const char *address, ProbeChanges changes, GpuInventory *ret, Error *err);
/* Fails if the GPU is lost or its memory has failed. */
int probe_health(const Nvml *nvml, NvmlDevice device, Error *err);
/* Undoes PROBE_SET_UP_MPS, and checks nothing. */
int probe_undo_mps(const char *address, Error *err);
