/* A support bundle: a .tar.gz of the logs and files that explain a boot, with secrets removed. */
#pragma once

#include "types/config.h"
#include "types/diagnostics.h"

/*
 * In memory, since a full disk may be the failure. config has no document if there is no plan.
 * A log that has not been read by the deadline is replaced by a line that says so.
 */
void bundle_make(const Config *config, const Diagnostics *diagnostics, int64_t deadline_ms,
                 Buffer *ret);
