/*
 * Each stage is a thread, which closes its output when its input ends. So ending the download is
 * all it takes to end them all.
 */
#include "image/layer/layer.h"

#include <openssl/evp.h>

#include "base/codec.h"
#include "base/thread.h"
#include "image/use_cri.h"

/* Few and small, so that the tar stream stays in the CPU's cache from one stage to the next. */
#define TAR_BLOCK_SIZE ((size_t)512 << 10)
#define TAR_BLOCK_COUNT 4

typedef struct Hasher {
    Channel input;
    Channel output;
    char hex[SHA256_HEX_SIZE];
} Hasher;

typedef struct Pipeline {
    Transfer *transfer;
    const LayerSpec *layer;
    Download *download;
    Channel blob;
    Hasher tar;
    Channel spare_tar_blocks;
    Block *decoding;
    Block *extracting;
    Error decode_error;
    atomic_bool has_decode_error;
} Pipeline;

static void *run_hasher(void *context)
{
    Hasher *hasher = context;
    uint8_t sum[SHA256_SIZE];
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    if (!state || !EVP_DigestInit_ex(state, EVP_sha256(), NULL))
        abort();
    for (Block *block; (block = channel_take(&hasher->input));) {
        EVP_DigestUpdate(state, block->data, block->size);
        channel_put(&hasher->output, block);
    }
    EVP_DigestFinal_ex(state, sum, NULL);
    EVP_MD_CTX_free(state);
    hex_encode(sum, sizeof(sum), hasher->hex);
    channel_close(&hasher->output);
    return NULL;
}

static size_t bytes_of(const Block *block, const uint8_t **ret)
{
    *ret = block ? block->data : NULL;
    return block ? block->size : 0;
}

static size_t next_blob_bytes(void *context, const uint8_t **ret)
{
    Pipeline *pipeline = context;
    if (pipeline->decoding)
        download_release(pipeline->download, pipeline->decoding);
    pipeline->decoding = channel_take(&pipeline->blob);
    return bytes_of(pipeline->decoding, ret);
}

static size_t next_tar_bytes(void *context, const uint8_t **ret)
{
    Pipeline *pipeline = context;
    if (pipeline->extracting)
        channel_put(&pipeline->spare_tar_blocks, pipeline->extracting);
    pipeline->extracting = channel_take(&pipeline->tar.output);
    return bytes_of(pipeline->extracting, ret);
}

static void drain(ByteSource source)
{
    const uint8_t *ignored;
    while (source.next(source.context, &ignored) > 0)
        continue;
}

static void *run_decoder(void *context)
{
    Pipeline *pipeline = context;
    ByteSource source = {next_blob_bytes, pipeline};
    AUTO_DECODER Decoder *decoder = decoder_new(source, pipeline->layer->is_plain);
    while (!pipeline->transfer->stop) {
        Block *block = channel_take(&pipeline->spare_tar_blocks);
        ssize_t size = decoder_read(decoder, block->data, TAR_BLOCK_SIZE, &pipeline->decode_error);
        pipeline->has_decode_error = size < 0;
        if (size <= 0)
            break;
        block->size = (size_t)size;
        channel_put(&pipeline->tar.input, block);
    }
    channel_close(&pipeline->tar.input);
    return NULL;
}

static int check_content(const Pipeline *pipeline, Error *err)
{
    const char *expected = pipeline->layer->diff_id;
    if (text_equal(text_after(expected, "sha256:"), pipeline->tar.hex))
        return 0;
    (void)error_set(err, -EBADMSG, "its content has the digest sha256:%s, not %s",
                    pipeline->tar.hex, expected);
    return error_fix(err, DAMAGE_FIX);
}

static int explain_download(Error *err)
{
    if (err->code == -ERANGE)
        return err->code = PULL_USE_CRI;
    if (err->code != -ESTALE)
        return error_code(err);
    err->code = -EBADMSG;
    return error_fix(err, DAMAGE_FIX);
}

int layer_fetch(Transfer *transfer, const LayerSpec *layer, const LayerTarget *target, Error *err)
{
    Pipeline pipeline = {transfer, .layer = layer};
    AUTO_FREE uint8_t *memory = xmalloc(TAR_BLOCK_COUNT * TAR_BLOCK_SIZE);
    Block blocks[TAR_BLOCK_COUNT];
    for (size_t i = 0; i < TAR_BLOCK_COUNT; i++) {
        blocks[i] = (Block){.data = memory + i * TAR_BLOCK_SIZE};
        channel_put(&pipeline.spare_tar_blocks, &blocks[i]);
    }
    AUTO_FREE char *object = xasprintf("blobs/%s", layer->digest);
    pipeline.download = download_start(transfer, object, layer->size, &pipeline.blob);
    const pthread_t threads[] = {thread_start("decode", run_decoder, &pipeline),
                                 thread_start("hash", run_hasher, &pipeline.tar)};

    ByteSource tar = {next_tar_bytes, &pipeline};
    Error failure = {0};
    if (layer_extract(tar, target, &failure) == 0)
        drain(tar);
    /* Both of these can also come of a stream that was cut short, by a stop or by the download. */
    bool was_stopped = transfer->stop;
    if (pipeline.has_decode_error)
        failure = pipeline.decode_error;
    if (failure.code < 0)
        transfer_stop(transfer);
    drain(tar);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        pthread_join(threads[i], NULL);
    drain((ByteSource){next_blob_bytes, &pipeline});

    if (download_finish(pipeline.download, err) < 0 && err->code != -ECANCELED)
        return explain_download(err);
    if (was_stopped)
        return error_errno(err, -ECANCELED, "unpack");
    *err = failure;
    return failure.code < 0 ? failure.code : check_content(&pipeline, err);
}
