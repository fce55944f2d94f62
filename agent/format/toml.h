/*
 * TOML 1.0 as a cJSON tree, so that json_merge and the lookups apply. Numbers and dates are raw
 * nodes that keep their spelling, since a double would lose large integers and "1.0".
 */
#pragma once

#include "format/json.h"

#define TOML_DEPTH_LIMIT 32
#define TOML_SIZE_LIMIT ((size_t)64 << 10)

/* Fails with -EINVAL. ret_line, which may be NULL, then gets the line of the mistake, from 1. */
int toml_parse(const char *text, cJSON **ret, int *ret_line, Error *err);

/* Keys are written in the tree's order. The caller frees the result. */
char *toml_format(const cJSON *table);
