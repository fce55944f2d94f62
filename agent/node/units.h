/* gpuboot's own units, and its taking over from nodeadm and bootstrap.sh. */
#pragma once

#include "node/files.h"

#define SERVE_UNIT "gpuboot-serve.service"

/* root is NULL for this machine. */
int units_install(const char *root, Error *err);
int units_uninstall(const char *root, Error *err);
bool units_are_installed(void);
/* Starts `serve`, with a unit for this boot alone if none is installed. */
int units_start_serve(const char *gpuboot_path, int64_t deadline_ms, Error *err);
