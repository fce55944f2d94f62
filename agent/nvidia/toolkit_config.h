/* The toolkit's settings that decide who gets a GPU by asking in NVIDIA_VISIBLE_DEVICES. */
#pragma once

#include "base/error.h"

#define TOOLKIT_CONFIG_PATH "/etc/nvidia-container-runtime/config.toml"
/* agent/package/after-replacement knows this path too. */
#define TOOLKIT_ORIGINAL_PATH TOOLKIT_CONFIG_PATH ".before-gpuboot"

/* From now on only a container with SYS_ADMIN does. Keeps the original. root may be NULL. */
int toolkit_config_restrict(const char *root, Error *err);
/* Puts back what that changed, if anything. */
int toolkit_config_restore(const char *root, Error *err);
