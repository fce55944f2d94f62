/* The services that come with the driver. */
#pragma once

#include "gpu/job.h"

/* Starts those that this hardware needs. Only fabric manager is a must. */
int daemons_start(const GpuJob *job, Error *err);
/* NULL if it is not installed. The caller frees it. */
char *fabric_manager_version(int64_t deadline_ms);
