#include "aws/s3.h"

#include <openssl/sha.h>

#include "aws/partition.h"
#include "base/codec.h"
#include "base/thread.h"
#include "net/download_file.h"
#include "net/patience.h"
#include "types/model.h"

/* S3 wants the body's hash in a header too. This is that of no body. */
#define EMPTY_BODY_HEADER                                                                          \
    "x-amz-content-sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

void s3_bucket_open(S3Bucket *ret, const char *name, const char *region, int64_t deadline_ms)
{
    *ret = (S3Bucket){xstrdup(name), xstrdup(region), .deadline_ms = deadline_ms};
}

void s3_bucket_close(S3Bucket *bucket)
{
    free(TAKE(bucket->name));
    free(TAKE(bucket->region));
    credentials_clear(&bucket->keys.credentials);
}

static char *url_of(const char *bucket, const char *region, const S3Request *request)
{
    AUTO_FREE char *endpoint = endpoint_url("s3", region);
    AUTO_FREE char *key = url_encode(request->key, "/");
    AUTO_FREE char *resource =
        request->query ? xasprintf("%s?%s", key, request->query) : xstrdup(key);

    /* S3's certificate does not cover a host name that a bucket's dots make deeper. */
    if (endpoint_override("s3") || strchr(bucket, '.'))
        return xasprintf("%s/%s/%s", endpoint, bucket, resource);
    return xasprintf("https://%s.%s/%s", bucket, text_after(endpoint, "https://"), resource);
}

static int send_to(S3Bucket *bucket, const char *region, const S3Request *request,
                   const Exchange *exchange, Reply *reply, Error *err)
{
    AUTO_FREE char *url = url_of(bucket->name, region, request);
    AUTO_LIST StringList headers = {0};
    list_add(&headers, EMPTY_BODY_HEADER);
    if (request->etag)
        list_printf(&headers, "if-match:%s", request->etag);
    if (request->wants_checksum)
        list_add(&headers, "x-amz-checksum-mode:ENABLED");
    AwsCall call = {"s3",
                    *request->key ? "GetObject" : "ListBucket",
                    region,
                    url,
                    .headers = (const char *const *)headers.items,
                    .deadline_ms = exchange->sink.receive
                                       ? bucket->deadline_ms
                                       : clock_within(REQUEST_TIMEOUT_MS, bucket->deadline_ms)};
    int r = aws_exchange(&call, &bucket->keys, exchange, reply, err);
    return r < 0 ? error_wrap(err, "s3:%s", call.action) : 0;
}

int s3_send(S3Bucket *bucket, const S3Request *request, const Exchange *exchange, Reply *reply,
            Error *err)
{
    if (!bucket_name_is_valid(bucket->name)) {
        (void)error_set(err, -EINVAL, "'%s' is not the name of an S3 bucket", bucket->name);
        return error_fix(err, "write the URL as s3://BUCKET/KEY");
    }
    pthread_mutex_lock(&bucket->lock);
    AUTO_FREE char *region = xstrdup(bucket->region);
    pthread_mutex_unlock(&bucket->lock);
    if (send_to(bucket, region, request, exchange, reply, err) == 0)
        return 0;

    AUTO_FREE char *home = xstrdup(http_header(&reply->http, "x-amz-bucket-region"));
    if (reply_has_content(reply) || !region_is_valid(home) || text_equal(home, region))
        return error_code(err);
    pthread_mutex_lock(&bucket->lock);
    text_replace(&bucket->region, home);
    pthread_mutex_unlock(&bucket->lock);
    return send_to(bucket, home, request, exchange, reply, err);
}

int s3_ask(S3Bucket *bucket, const S3Request *request, const Exchange *exchange, Reply *reply,
           Error *err)
{
    Retry retry = patience_new(bucket->deadline_ms, aws_max_attempts());
    while (s3_send(bucket, request, exchange, reply, err) < 0) {
        if (!patience_wait(&retry, err, exchange->stop))
            return error_code(err);
    }
    return 0;
}

static const char *object_host(void *context, size_t place)
{
    return place == 0 ? ((S3Bucket *)context)->name : NULL;
}

static int object_send(void *context, const RangeRequest *request, Reply *reply, Error *err)
{
    return s3_send(context, &(S3Request){.key = request->object}, &request->exchange, reply, err);
}

int s3_download(const char *url, const char *region, const char *path, int64_t deadline_ms,
                Error *err)
{
    const char *name = text_after(url, "s3://");
    const char *slash = name ? strchr(name, '/') : NULL;
    if (!slash || !slash[1]) {
        (void)error_set(err, -EINVAL, "%s names no object in S3", url);
        return error_fix(err, "write the URL as s3://BUCKET/KEY");
    }

    AUTO_FREE char *bucket_name = xstrndup(name, (size_t)(slash - name));
    AUTO(s3_bucket_close) S3Bucket bucket;
    s3_bucket_open(&bucket, bucket_name, region, deadline_ms);
    Source source = {object_host, object_send, &bucket, deadline_ms,
                     .max_attempts = aws_max_attempts()};
    return download_file(source, slash + 1, path, err) < 0 ? error_wrap(err, "download %s", url)
                                                           : 0;
}

static int upload_to(const char *bucket, const char *key, const char *region, const Buffer *data,
                     int64_t deadline_ms, AwsReply *reply, Error *err)
{
    AUTO_FREE char *url = url_of(bucket, region, &(S3Request){.key = key});
    AUTO_LIST StringList headers = {0};
    uint8_t digest[SHA256_SIZE];
    char hex[SHA256_HEX_SIZE];
    SHA256((const uint8_t *)data->data, data->size, digest);
    hex_encode(digest, sizeof(digest), hex);
    AUTO_FREE char *checksum = base64_encode(digest, sizeof(digest));
    list_add(&headers, "content-type:application/octet-stream");
    list_printf(&headers, "x-amz-content-sha256:%s", hex);
    /* A bucket with Object Lock takes nothing without one. */
    list_printf(&headers, "x-amz-checksum-sha256:%s", checksum);
    const AwsCall call = {"s3",
                          "PutObject",
                          region,
                          url,
                          .headers = (const char *const *)headers.items,
                          data->data,
                          .deadline_ms = deadline_ms,
                          data->size};
    return aws_call(&call, reply, err);
}

int s3_upload(const char *bucket, const char *key, const char *region, const Buffer *data,
              int64_t deadline_ms, Error *err)
{
    AUTO_AWS_REPLY AwsReply reply = {0};
    if (upload_to(bucket, key, region, data, deadline_ms, &reply, err) == 0)
        return 0;
    AUTO_FREE char *home = xstrdup(http_header(&reply.http, "x-amz-bucket-region"));
    return region_is_valid(home) && !text_equal(home, region)
               ? upload_to(bucket, key, home, data, deadline_ms, &reply, err)
               : error_code(err);
}
