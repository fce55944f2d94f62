/* One object into one file, which appears only once it is whole. */
#pragma once

#include "net/download.h"

int download_file(Source source, const char *object, const char *path, Error *err);
/* From an http or https URL. Fails with -ENOENT for a 404. */
int download_url(const char *url, const char *path, int64_t deadline_ms, Error *err);
