/* Puts containerd's files in place, starts it, and sees to its sandbox image. */
#pragma once

#include "types/config.h"
#include "types/facts.h"

int containerd_apply(const Config *config, const Facts *facts, bool files_only, int64_t deadline_ms,
                     Error *err);
/* For `prepare`: starts containerd as it is configured, and writes a unit only if it has none. */
int containerd_start_as_it_is(const Facts *facts, int64_t deadline_ms, Error *err);
