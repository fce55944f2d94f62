/* The services and modules that keep a loaded driver from being replaced, or a GPU from being
 * reset. */
#pragma once

#include "gpu/job.h"

struct DriverHolders {
    StringList units;   /* that have been stopped */
    StringList modules; /* that have been unloaded */
};

/* Stops each service that has a GPU open, or is known to open one. */
int holders_stop(const GpuJob *job, Error *err);
/* Stops each and unloads the driver. Fails with -EBUSY, naming the programs that remain. */
int holders_release(const GpuJob *job, Error *err);
/* Brings back what the driver was released from. What no longer fits is only logged. */
void holders_resume(const GpuJob *job);
/* Whether this is one of the units that come with NVIDIA's software and use the driver. */
bool holders_include(const char *unit);
