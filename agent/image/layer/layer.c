/*
 * Each stage is a thread. It empties its input whatever happens and then closes its output, so
 * ending the download is all it takes to end them all.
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
    Hasher blob;
    Hasher tar;
    Channel spare_tar_blocks;
    Block *decoding;
    Block *extracting;
    Error decode_error;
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
    pipeline->decoding = channel_take(&pipeline->blob.output);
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
        if (size <= 0)
            break;
        block->size = (size_t)size;
        channel_put(&pipeline->tar.input, block);
    }
    channel_close(&pipeline->tar.input);
    drain(source);
    return NULL;
}

static int check_digest(const char *what, const char *expected, const Hasher *hasher, Error *err)
{
    if (text_equal(text_after(expected, "sha256:"), hasher->hex))
        return 0;
    (void)error_set(err, -EBADMSG, "%s has the digest sha256:%s, not %s", what, hasher->hex,
                    expected);
    return error_fix(err, DAMAGE_FIX);
}

/* Damage makes later stages fail too, so the earliest stage's verdict counts. */
static int judge(const Pipeline *pipeline, const Error *extract_error, Error *err)
{
    const LayerSpec *layer = pipeline->layer;
    if (pipeline->transfer->stop)
        return error_errno(err, -ECANCELED, "unpack");
    if (check_digest("the download", layer->digest, &pipeline->blob, err) < 0)
        return error_code(err);
    if (pipeline->decode_error.code < 0)
        *err = pipeline->decode_error;
    else if (check_digest("its content", layer->diff_id, &pipeline->tar, err) == 0)
        *err = *extract_error;
    return err->code;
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
    pipeline.download = download_start(transfer, layer->digest, layer->size, &pipeline.blob.input);
    const pthread_t threads[] = {thread_start("hash-blob", run_hasher, &pipeline.blob),
                                 thread_start("decode", run_decoder, &pipeline),
                                 thread_start("hash-tar", run_hasher, &pipeline.tar)};

    ByteSource tar = {next_tar_bytes, &pipeline};
    Error extract_error = {0};
    bool disk_failed =
        layer_extract(tar, target, &extract_error) < 0 && extract_error.code != PULL_USE_CRI;
    if (disk_failed)
        transfer_stop(transfer);
    drain(tar);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        pthread_join(threads[i], NULL);

    int r = download_finish(pipeline.download, err);
    if (disk_failed) {
        *err = extract_error;
        return error_code(err);
    }
    return r < 0 ? r : judge(&pipeline, &extract_error, err);
}
