/* A secret's value, from SSM's Parameter Store or from Secrets Manager. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* name is a parameter's, in the region, or the ARN of either kind. The caller frees the value. */
int secret_read(const char *name, const char *region, int64_t deadline_ms, char **ret, Error *err);
