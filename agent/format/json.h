/* cJSON with its traps covered: exact keys, no trailing junk, NULL-tolerant lookups. */
#pragma once

#include <cjson/cJSON.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

static inline void json_free_ref(cJSON **json)
{
    cJSON_Delete(*json);
}
#define AUTO_JSON AUTO(json_free_ref)

int json_parse(const char *text, size_t size, cJSON **ret, Error *err);
/* Fails with -ENOENT if the file is absent. */
int json_read_file(const char *path, cJSON **ret, Error *err);
/* As file_write, indented. */
int json_write_file(const char *path, const cJSON *json, mode_t mode, Error *err);
/* Indented by two blanks, with a final newline. The caller frees these two. */
char *json_format(const cJSON *json);
char *json_compact(const cJSON *json);

/* One member, by a key that may hold dots. */
cJSON *json_member(const cJSON *object, const char *key);
/* Two absent values are equal too. */
bool json_equal(const cJSON *a, const cJSON *b);
/* Lookups by a dotted path, such as "cluster.name". Absent or of another type is the fallback. */
cJSON *json_at(const cJSON *object, const char *path);
const char *json_string(const cJSON *object, const char *path);
int64_t json_int(const cJSON *object, const char *path, int64_t fallback);
bool json_bool(const cJSON *object, const char *path, bool fallback);
void json_strings(const cJSON *object, const char *path, StringList *ret);

/* Sets or replaces one member, taking over value. */
void json_set(cJSON *object, const char *key, cJSON *value);
/* A NULL text leaves the object alone. */
void json_set_string(cJSON *object, const char *key, const char *text);
void json_set_int(cJSON *object, const char *key, int64_t value);
void json_set_printf(cJSON *object, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);
/* The object at a dotted path, made if it is absent. */
cJSON *json_ensure_object(cJSON *object, const char *path);
/* Appends an empty object to the array at key, which is made if it is absent. */
cJSON *json_append_object(cJSON *object, const char *key);
cJSON *json_from_list(const StringList *list);
/* Objects merge by key, at any depth; every other value of over replaces what was there. */
void json_merge(cJSON *base, const cJSON *over);

/* An error as {message, fix}, for another process. Read back, its code is -EIO, or 0 for NULL. */
cJSON *json_from_error(const Error *error);
void json_to_error(const cJSON *json, Error *ret);
