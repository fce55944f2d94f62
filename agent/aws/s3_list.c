#include "aws/s3_list.h"

#include "aws/xml.h"
#include "base/codec.h"

/* Of up to 1,000 keys each. */
#define PAGE_LIMIT 2000

static int refuse_answer(Error *err)
{
    (void)error_set(err, -EPROTO, "the answer is no listing of S3's");
    return error_fix(err, "check that no proxy answers in place of AWS");
}

/* As in a form, '+' stands for a blank. NULL if there is a NUL in it, which no path can have. */
static char *decode_key(const char *text)
{
    AUTO_FREE char *blanked = xstrdup(text);
    for (char *plus = blanked; (plus = strchr(plus, '+'));)
        *plus = ' ';
    int size = 0;
    char *decoded = curl_easy_unescape(NULL, blanked, 0, &size);
    char *key = decoded && strlen(decoded) == (size_t)size ? xstrdup(decoded) : NULL;
    curl_free(decoded);
    return key;
}

static int visit_page(const cJSON *page, S3Visitor *visit, void *context, Error *err)
{
    bool is_encoded = text_equal(json_string(page, "EncodingType"), "url");
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, page) {
        if (!text_equal(entry->string, "Contents"))
            continue;
        const char *written = json_string(entry, "Key");
        AUTO_FREE char *key = written && is_encoded ? decode_key(written) : xstrdup(written);
        S3Object object = {key, json_string(entry, "ETag"), .size = -1};
        (void)text_to_int(json_string(entry, "Size"), &object.size);
        if (!key)
            return refuse_answer(err);
        if (visit(context, &object, err) < 0)
            return error_code(err);
    }
    return 0;
}

static int visit_pages(S3Bucket *bucket, CURL *handle, const char *prefix, S3Visitor *visit,
                       void *context, Error *err)
{
    AUTO_FREE char *encoded_prefix = url_encode(prefix, NULL);
    AUTO_FREE char *next_page = NULL;
    for (int count = 0; count < PAGE_LIMIT; count++) {
        AUTO_FREE char *query =
            xasprintf("list-type=2&encoding-type=url&prefix=%s%s%s", encoded_prefix,
                      next_page ? "&continuation-token=" : "", next_page ? next_page : "");
        AUTO_REPLY Reply reply = {0};
        AUTO_JSON cJSON *page = NULL;
        if (s3_ask(bucket, &(S3Request){"", .query = query}, &(Exchange){.handle = handle}, &reply,
                   err) < 0)
            return error_code(err);
        if (xml_parse(buffer_text(&reply.http.body), reply.http.body.size, &page, err) < 0 ||
            !text_equal(page->string, "ListBucketResult"))
            return refuse_answer(err);
        if (visit_page(page, visit, context, err) < 0)
            return error_code(err);

        /* To stop at a page that is cut short would pass a part off as the whole. */
        const char *token = json_string(page, "NextContinuationToken");
        if (text_is_empty(token))
            return text_equal(json_string(page, "IsTruncated"), "true") ? refuse_answer(err) : 0;
        free(next_page);
        next_page = url_encode(token, NULL);
    }
    (void)error_set(err, -E2BIG, "the listing has more than %d pages", PAGE_LIMIT);
    return error_fix(err, "name a longer prefix");
}

int s3_visit(S3Bucket *bucket, const char *prefix, S3Visitor *visit, void *context, Error *err)
{
    CURL *handle = http_new_handle();
    int r = visit_pages(bucket, handle, prefix, visit, context, err);
    curl_easy_cleanup(handle);
    return r;
}

static int add_key(void *keys, const S3Object *object, Error *err)
{
    (void)err;
    list_add(keys, object->key);
    return 0;
}

int s3_list(const char *bucket, const char *prefix, const char *region, int64_t deadline_ms,
            StringList *ret, Error *err)
{
    AUTO(s3_bucket_close) S3Bucket opened;
    s3_bucket_open(&opened, bucket, region, deadline_ms);
    int r = s3_visit(&opened, prefix, add_key, ret, err);
    return r < 0 ? error_wrap(err, "list s3://%s/%s", bucket, prefix) : 0;
}
