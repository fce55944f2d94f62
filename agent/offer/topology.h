/* Which whole GPUs belong together, by the rule of NVIDIA's device plugin. No I/O. */
#pragma once

#include "state/gpu_inventory.h"

/* A bit for each GPU's position. */
typedef unsigned GpuSet;

typedef struct Topology {
    int closeness[GPU_TOPOLOGY_LIMIT][GPU_TOPOLOGY_LIMIT];
} Topology;

/* Where NVML has not said, a shared NUMA node counts. */
void topology_of(const GpuInventory *inventory, Topology *ret);
/*
 * So many of the available GPUs, with the required among them. It takes the set that also leaves
 * the best sets of that size for later pods. 0 if there is none.
 */
GpuSet topology_choose(const Topology *topology, GpuSet available, GpuSet required, int size);
