/* The objects under a prefix, page by page. */
#pragma once

#include "aws/s3.h"

typedef struct S3Object {
    const char *key;
    const char *etag; /* with its quotes; NULL if the listing has none */
    int64_t size;     /* likewise -1 */
} S3Object;

/* A failure ends the listing. */
typedef int S3Visitor(void *context, const S3Object *object, Error *err);

int s3_visit(S3Bucket *bucket, const char *prefix, S3Visitor *visit, void *context, Error *err);
/* Appends every key in the bucket that starts with prefix. region is the first to try. */
int s3_list(const char *bucket, const char *prefix, const char *region, int64_t deadline_ms,
            StringList *ret, Error *err);
