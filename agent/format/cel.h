/* The part of the Common Expression Language that computes with numbers and booleans. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define CEL_LENGTH_LIMIT 4096
#define CEL_DEPTH_LIMIT 64

typedef struct CelVariable {
    const char *name;
    int64_t value;
} CelVariable;

/*
 * Evaluates the expression and converts its result as int() does. Fails with -EINVAL if it is
 * not valid or has no value, and with -ENOTSUP if it uses strings, lists or maps.
 */
int cel_evaluate_int(const char *expression, const CelVariable *variables, size_t count,
                     int64_t *ret, Error *err);
