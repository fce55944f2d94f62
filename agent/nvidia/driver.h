/* Keeps a driver that fits or installs one, loads it, and starts its services. */
#pragma once

#include "gpu/job.h"

GpuStep driver_bring_up;
