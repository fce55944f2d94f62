#include "aws/s3_list.h"
#include "models/store.h"

/* Up to this size a file takes one request, whose answer also has the checksum. */
#define SMALL_FILE_SIZE (1 << 20)
#define PART_LIMIT 10000

typedef struct S3Store {
    ModelStore store; /* first, so that it leads here */
    S3Bucket bucket;
    const char *prefix;
    Listing *listing; /* while it is being made */
} S3Store;

static int add_object(void *context, const S3Object *object, Error *err)
{
    const S3Store *s3 = context;
    const char *path = text_after(object->key, s3->prefix);
    /* The console makes such a key for each folder. */
    if (text_ends_with(object->key, "/"))
        return 0;
    if (path)
        return listing_add(s3->listing, path, object->etag, object->size, err);
    (void)error_set(err, -EINVAL, "the listing has a key outside the prefix");
    return error_fix(err, "check that no proxy answers in place of the store");
}

static int list(ModelStore *store, Listing *listing, Error *err)
{
    S3Store *s3 = (S3Store *)store;
    s3->listing = listing;
    return s3_visit(&s3->bucket, s3->prefix, add_object, s3, err);
}

static int explain_change(Error *err)
{
    if (err->code != -ENOENT && err->code != -ESTALE && err->code != -ERANGE)
        return error_code(err);
    (void)error_set(err, -ESTALE, "it has been replaced or deleted since it was listed");
    return error_fix(err, CHANGED_MODEL_FIX);
}

/* The value is base64, with "-PARTS" after it if it is made of the parts' checksums. */
static void read_checksum(const HttpResponse *response, Checksum *ret)
{
    for (Algorithm each = ALGORITHM_CRC64NVME; each < ALGORITHM_GIT && !ret->algorithm; each++) {
        AUTO_FREE char *name = xasprintf("x-amz-checksum-%s", algorithm_name(each));
        AUTO_BUFFER Buffer value = {0};
        const char *text = http_header(response, name);
        if (!text)
            continue;
        size_t length = strcspn(text, "-");
        int64_t parts = 0;
        ret->algorithm = each;
        /* One that is malformed is left empty, which no content matches. */
        if (!base64_decode(text, length, &value) || 2 * value.size >= sizeof(ret->hex) ||
            (text[length] &&
             (!text_to_int(text + length + 1, &parts) || parts < 1 || parts > PART_LIMIT)))
            return;
        hex_encode(value.data, value.size, ret->hex);
        ret->part_count = (size_t)parts;
        ret->part_sizes = xcalloc(ret->part_count + 1, sizeof(int64_t));
    }
}

/* part is 0 for the whole object. */
static int head(const RemoteFile *remote, size_t part, Reply *reply, Error *err)
{
    S3Store *s3 = (S3Store *)remote->store;
    AUTO_FREE char *key = xasprintf("%s%s", s3->prefix, remote->file->path);
    AUTO_FREE char *query = part ? xasprintf("partNumber=%zu", part) : NULL;
    S3Request request = {key, query, remote->file->version, .wants_checksum = part == 0};
    Exchange exchange = {remote->handle, .stop = remote->stop, .is_head = true};
    if (s3_ask(&s3->bucket, &request, &exchange, reply, err) == 0)
        return 0;
    if (reply->http.status < 400 || reply->http.status > 403)
        return explain_change(err);

    /* The answer to a HEAD has no body, and so no cause. A GET has, and may find the keys renewed.
     */
    S3Request plain = {key, .etag = remote->file->version};
    Exchange first_byte = {remote->handle, "Range: bytes=0-0", .stop = remote->stop};
    return s3_ask(&s3->bucket, &plain, &first_byte, reply, err) < 0 ||
                   s3_ask(&s3->bucket, &request, &exchange, reply, err) < 0
               ? explain_change(err)
               : 0;
}

/* The parts after those asked for are taken to be as large as the last of them. */
static int measure(RemoteFile *remote, size_t asked, Error *err)
{
    int64_t size = 0;
    for (size_t i = 0; i + 1 < remote->checksum.part_count; i++) {
        AUTO_REPLY Reply reply = {0};
        if (i < asked && head(remote, i + 1, &reply, err) < 0)
            return error_code(err);
        if (i < asked &&
            (!text_to_int(http_header(&reply.http, "Content-Length"), &size) || size < 0))
            size = 0;
        remote->checksum.part_sizes[i] = size;
    }
    return 0;
}

static int measure_parts(RemoteFile *remote, Error *err)
{
    return measure(remote, PART_LIMIT, err);
}

static const char *object_host(void *context, size_t place)
{
    return place == 0 ? ((S3Store *)((RemoteFile *)context)->store)->bucket.name : NULL;
}

static int object_send(void *context, const RangeRequest *request, Reply *reply, Error *err)
{
    RemoteFile *remote = context;
    S3Store *s3 = (S3Store *)remote->store;
    AUTO_FREE char *key = xasprintf("%s%s", s3->prefix, request->object);
    S3Request object = {key, NULL, remote->file->version, remote->checksum_comes_with_content};
    int r = s3_send(&s3->bucket, &object, &request->exchange, reply, err);
    if (object.wants_checksum && reply->http.status == 200)
        read_checksum(&reply->http, &remote->checksum);
    return r < 0 ? explain_change(err) : 0;
}

static int open_file(RemoteFile *remote, Source *ret, Error *err)
{
    AUTO_REPLY Reply reply = {0};
    remote->checksum_comes_with_content = remote->file->size <= SMALL_FILE_SIZE;
    *ret = (Source){object_host,
                    object_send,
                    remote,
                    ((S3Store *)remote->store)->bucket.deadline_ms,
                    aws_max_attempts(),
                    .may_change = true,
                    .wants_stream = remote->checksum_comes_with_content};
    if (remote->checksum_comes_with_content)
        return 0;
    if (head(remote, 0, &reply, err) < 0)
        return error_code(err);
    read_checksum(&reply.http, &remote->checksum);
    return measure(remote, 1, err);
}

static void free_store(ModelStore *store)
{
    s3_bucket_close(&((S3Store *)store)->bucket);
    free(store);
}

ModelStore *store_for_s3(const ModelSource *source, const char *region, int64_t deadline_ms)
{
    S3Store *s3 = xmalloc(sizeof(S3Store));
    *s3 = (S3Store){{list, open_file, measure_parts, free_store, .may_change = true},
                    .prefix = source->part};
    s3_bucket_open(&s3->bucket, source->place, region, deadline_ms);
    return &s3->store;
}
