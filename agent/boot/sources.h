/* Fetches the bytes of a boot's config sources, and keeps what a script hands over. */
#pragma once

#include "boot/context.h"
#include "config/load.h"

#define USER_DATA_SOURCE "imds://user-data"

/* Fails with -EINVAL if the source is absent or too large, and -EIO if it cannot be read. */
int sources_read_one(const char *source, int64_t deadline_ms, ConfigInputs *inputs, Error *err);
/*
 * Scripts run once, so what one hands over must be saved for later boots. ret_handover is set if
 * there is such a thing; pass it to sources_save once the input has proved valid.
 */
int sources_read(const Boot *boot, int64_t deadline_ms, ConfigInputs *ret, cJSON **ret_handover,
                 Error *err);
/* What a script handed over has been lost, so the scripts themselves have to be read. */
bool sources_are_lost(const Boot *boot);
int sources_save(const Boot *boot, const cJSON *handover, Error *err);
