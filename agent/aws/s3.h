/* S3, as the node's role. */
#pragma once

#include "aws/client.h"

/* Any number of threads may share one. */
typedef struct S3Bucket {
    char *name;
    char *region; /* at first a guess, and under the lock: the bucket's own is followed */
    pthread_mutex_t lock;
    AwsKeys keys;
    int64_t deadline_ms;
} S3Bucket;

void s3_bucket_open(S3Bucket *ret, const char *name, const char *region, int64_t deadline_ms);
void s3_bucket_close(S3Bucket *bucket);

typedef struct S3Request {
    const char *key;   /* "" for the bucket itself */
    const char *query; /* percent-encoded, or NULL */
    const char *etag;  /* that the object must still have, or NULL */
    bool wants_checksum;
} S3Request;

/* One try, for a Source. It fails as aws_exchange does. */
int s3_send(S3Bucket *bucket, const S3Request *request, const Exchange *exchange, Reply *reply,
            Error *err);
/* With retries, for an answer that is small. */
int s3_ask(S3Bucket *bucket, const S3Request *request, const Exchange *exchange, Reply *reply,
           Error *err);

/* url is s3://BUCKET/KEY. region is the first to try. */
int s3_download(const char *url, const char *region, const char *path, int64_t deadline_ms,
                Error *err);
/* In one request, so for a few megabytes. region is the first to try. */
int s3_upload(const char *bucket, const char *key, const char *region, const Buffer *data,
              int64_t deadline_ms, Error *err);
