/* Reads and writes gpuboot's own JSON files, and keeps off those that a later release has left. */
#pragma once

#include "format/json.h"
#include "state/files.h"

/* The newest that this program knows. A file with no `version` is of the first. */
#define STORE_VERSION 1

/* As json_read_file and json_write_file. Both fail with -EPROTO for a file of a later version. */
int store_read(const char *path, cJSON **ret, Error *err);
int store_write(const char *path, const cJSON *json, mode_t mode, Error *err);
/* The same, by file_write_news. */
int store_write_news(const char *path, const cJSON *json, Error *err);
/* The file's object, or an empty one if it has none. The caller frees it. */
cJSON *store_read_object(const char *path);
/* Fails like them if any file is. Call it before taking an unreadable file for an absent one. */
int store_check_versions(Error *err);
