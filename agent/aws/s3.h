/* Reading from S3 as the node's role. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* url is s3://BUCKET/KEY. region is the first to try; the bucket's own is followed. */
int s3_download(const char *url, const char *region, const char *path, int64_t deadline_ms,
                Error *err);
/* Appends every key in the bucket that starts with prefix. */
int s3_list(const char *bucket, const char *prefix, const char *region, int64_t deadline_ms,
            StringList *ret, Error *err);
