/* Keeps a container toolkit that fits, or installs one. */
#pragma once

#include "gpu/node.h"

GpuStep toolkit_bring_up;
/* NULL if there is none. The caller frees it. */
char *toolkit_version(int64_t deadline_ms);
