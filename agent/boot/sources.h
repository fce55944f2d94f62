/* Fetches the bytes of a boot's config sources. */
#pragma once

#include "boot/boot.h"
#include "config/load.h"

/* Fails with -EINVAL if a source that was named is absent or too large. */
int sources_read(const Boot *boot, int64_t deadline_ms, ConfigInputs *ret, Error *err);
