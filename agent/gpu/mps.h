/* NVIDIA's Multi-Process Service, with an equal share of each GPU for each replica. */
#pragma once

#include "state/gpu_inventory.h"
#include "types/config.h"

#define MPS_UNIT "gpuboot-mps.service"
#define MPS_DIRECTORY "/run/gpuboot-mps"
#define MPS_PIPE_DIRECTORY MPS_DIRECTORY "/pipe"
#define MPS_SHM_DIRECTORY MPS_DIRECTORY "/shm"
#define MPS_CONTAINER_PIPE "/mps/pipe"

bool mps_is_wanted(const GpuConfig *config);
int mps_start(const GpuInventory *inventory, int replicas, int64_t deadline_ms, Error *err);
/* Takes away the daemon, its files and the GPUs' exclusive mode. Harmless if MPS never ran. */
int mps_stop(int64_t deadline_ms, Error *err);
int mps_memory_mib(const GpuDevice *gpu, int replicas);
int mps_thread_percent(int replicas);
