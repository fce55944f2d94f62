/* The instance metadata service, version 2. Any thread may call. */
#pragma once

#include "format/json.h"

/* path is below /latest/. Retries what may pass; fails with -ENOENT if there is no such item. */
int imds_get(const char *path, int64_t deadline_ms, Buffer *ret, Error *err);
/* The trimmed text of a path below /latest/meta-data/. The caller frees it. */
int imds_get_text(const char *path, int64_t deadline_ms, char **ret, Error *err);
/* A JSON document at a path below /latest/. */
int imds_get_json(const char *path, int64_t deadline_ms, cJSON **ret, Error *err);
