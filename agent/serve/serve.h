/* The resident loop: offers the GPUs, watches their health and keeps the Node up to date. */
#pragma once

#include "base/error.h"

/* Returns only if it cannot start. SIGTERM ends the process. */
int serve_run(Error *err);
