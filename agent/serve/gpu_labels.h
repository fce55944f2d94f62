/* The labels of NVIDIA's GPU Feature Discovery, with its names and value formats. */
#pragma once

#include "state/gpu_inventory.h"
#include "types/config.h"

/* machine is the instance type. The caller frees the result. */
cJSON *gpu_labels_make(const GpuConfig *config, const GpuInventory *inventory, const char *machine);
