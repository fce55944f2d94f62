/* Partitions and checks the GPUs, and publishes them for `serve` and containerd. */
#pragma once

#include "gpu/node.h"

/* Fails with the first GPU's fault, after publishing those that have passed. */
GpuStep gpus_bring_up;
