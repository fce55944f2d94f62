/* The services that come with the driver. */
#pragma once

#include "gpu/node.h"

/* Starts those that this hardware needs. Only fabric manager is a must. */
int daemons_start(const GpuNode *node, Error *err);
/* They keep the GPUs open, which stands in the way of an unload or a reset. */
int daemons_stop(int64_t deadline_ms, Error *err);
/* NULL if it is not installed. The caller frees it. */
char *fabric_manager_version(int64_t deadline_ms);
