#include "aws/s3.h"

#include "aws/client.h"
#include "aws/partition.h"
#include "base/codec.h"

/* S3 wants the body's hash in a header too. This is that of no body. */
static const char *const s3_headers[] = {
    "x-amz-content-sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", NULL};

static char *url_of(const char *bucket, const char *region, const char *resource)
{
    AUTO_FREE char *endpoint = endpoint_url("s3", region);

    /* S3's certificate does not cover a host name that a bucket's dots make deeper. */
    if (endpoint_override("s3") || strchr(bucket, '.'))
        return xasprintf("%s/%s/%s", endpoint, bucket, resource);
    return xasprintf("https://%s.%s/%s", bucket, text_after(endpoint, "https://"), resource);
}

/* resource is an encoded key or a query. */
static int get(AwsCall call, const char *bucket, const char *resource, AwsReply *ret, Error *err)
{
    if (!*bucket || bucket[strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789.-")]) {
        (void)error_set(err, -EINVAL, "'%s' is not the name of an S3 bucket", bucket);
        return error_fix(err, "write the URL as s3://BUCKET/KEY");
    }

    AUTO_FREE char *url = url_of(bucket, call.region, resource);
    call.service = "s3";
    call.headers = s3_headers;
    call.url = url;
    if (aws_call(&call, ret, err) == 0)
        return 0;

    AUTO_FREE char *home = xstrdup(http_header(&ret->http, "x-amz-bucket-region"));
    if (!region_is_valid(home) || text_equal(home, call.region))
        return error_code(err);
    AUTO_FREE char *home_url = url_of(bucket, home, resource);
    call.region = home;
    call.url = home_url;
    return aws_call(&call, ret, err);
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

    AUTO_FREE char *bucket = xstrndup(name, (size_t)(slash - name));
    AUTO_FREE char *key = url_encode(slash + 1, "/");
    AUTO_AWS_REPLY AwsReply reply = {0};
    AwsCall call = {
        .action = "GetObject", .region = region, .output = path, .deadline_ms = deadline_ms};
    return get(call, bucket, key, &reply, err) < 0 ? error_wrap(err, "download %s", url) : 0;
}

int s3_list(const char *bucket, const char *prefix, const char *region, int64_t deadline_ms,
            StringList *ret, Error *err)
{
    AwsCall call = {.action = "ListBucket", .region = region, .deadline_ms = deadline_ms};
    AUTO_FREE char *encoded_prefix = url_encode(prefix, NULL);
    AUTO_FREE char *next_page = NULL;

    do {
        AUTO_FREE char *query =
            xasprintf("?list-type=2&prefix=%s%s%s", encoded_prefix,
                      next_page ? "&continuation-token=" : "", next_page ? next_page : "");
        AUTO_AWS_REPLY AwsReply reply = {0};
        const cJSON *entry;

        if (get(call, bucket, query, &reply, err) < 0)
            return error_wrap(err, "list s3://%s/%s", bucket, prefix);
        cJSON_ArrayForEach (entry, reply.document) {
            if (text_equal(entry->string, "Contents") && json_string(entry, "Key"))
                list_add(ret, json_string(entry, "Key"));
        }
        const char *token = json_string(reply.document, "NextContinuationToken");
        free(next_page);
        next_page = text_is_empty(token) ? NULL : url_encode(token, NULL);
    } while (next_page);
    return 0;
}
