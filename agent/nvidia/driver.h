/* Keeps a driver that fits or installs one, loads it, and starts its services. */
#pragma once

#include "gpu/job.h"

GpuStep driver_bring_up;
/*
 * Fails, with the reason, if the job asks for another driver than the one that the node must keep.
 * With -EAGAIN that one is not loaded yet, and the AMI may still put another in its place.
 */
int driver_check_kept(const GpuJob *job, Error *err);
