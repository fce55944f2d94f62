/* Starts a service, or restarts it if it is older than its files. */
#pragma once

#include "node/files.h"

/* Going by the files' times, not by who wrote them, also finishes what a crashed run began. */
int service_bring_up(const char *unit, const NodeFiles *files, int64_t deadline_ms, Error *err);
