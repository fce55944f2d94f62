/* The one way to bring a unit up: it is started, or restarted if it is older than its files. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/*
 * Its files are those that systemd has read for it, and paths, which may be NULL. For one that is
 * absent its directory counts, so that a removal is a change. Going by the files' times, not by who
 * wrote them, also finishes what a crashed run began.
 */
int service_bring_up(const char *unit, const StringList *paths, int64_t deadline_ms, Error *err);
/* Returns 1 if it was running or about to, and 0 if there was nothing to stop. */
int service_stop(const char *unit, int64_t deadline_ms, Error *err);
