/* Keeps a container toolkit that fits, or installs one. */
#pragma once

#include "gpu/job.h"

GpuStep toolkit_bring_up;
/* NULL if there is none. The caller frees it. */
char *toolkit_version(int64_t deadline_ms);
/* The same, but NULL also for one that is about to be replaced, or is half installed. */
char *toolkit_settled_version(const GpuConfig *config, int64_t deadline_ms);
