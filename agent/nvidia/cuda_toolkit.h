/* The CUDA toolkit on the host. Pods bring their own, so most nodes have none. */
#pragma once

#include "gpu/job.h"

#define CUDA_DIRECTORY "/usr/local/cuda"

GpuStep cuda_toolkit_bring_up;
/* From NVIDIA's redistributable archives. It changes the calling thread's working folder. */
int cuda_archives_install(const GpuJob *job, Error *err);
