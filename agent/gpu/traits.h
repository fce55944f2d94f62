/* What a claim can select a GPU by, besides its identity. What cannot be learned is left unset. */
#pragma once

#include "gpu/nvml.h"
#include "state/gpu_inventory.h"

/* Its MIG devices must have been listed. */
void traits_read(const Nvml *nvml, NvmlDevice device, const char *address, GpuDevice *gpu);
