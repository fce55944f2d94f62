#include "image/registry/download.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/thread.h"
#include "image/use_cri.h"

/* A block holds one range. Together they are most of the puller's memory. */
#define BLOCK_SIZE ((size_t)4 << 20)
#define BLOCK_COUNT 36
#define CONNECTION_COUNT 24
#define YIELDING_CONNECTION_COUNT 2
/* How long a range may fail without gaining a byte, if there is no other host to ask. */
#define OUTAGE_PATIENCE_MS (2 * MINUTE_MS)
#define MIRROR_ATTEMPTS 2

struct Download {
    Transfer *transfer;
    char *path;
    int64_t size;
    Channel *output;
    size_t host;
    char *location; /* where that host's redirect led, which saves a request for each range */
    bool has_ranges;
    bool was_resumed;
    int64_t assigned;  /* bytes that connections have taken on */
    int64_t delivered; /* bytes that output has got */
    Block *early;      /* whole blocks that wait for one before them, in order */
    int blocks_held;
    int connections;
    Error error;
    Download *next;
};

struct Downloader {
    pthread_mutex_t lock; /* also covers every Download */
    pthread_cond_t has_work;
    pthread_cond_t changed; /* for connections that pause, or wait in the middle of a reply */
    Download *downloads;
    uint8_t *memory;
    Block blocks[BLOCK_COUNT];
    Block *spare;
    pthread_t threads[CONNECTION_COUNT];
    int thread_count;
    int busy_count;
    int waiting_streams;
    bool yielding;
    bool closing;
};

/* What one connection is working on. */
typedef struct Fetch {
    Downloader *downloader;
    Download *download;
    Block *block; /* NULL once it is delivered */
    size_t filled;
    size_t host;
    int64_t position; /* of the reply's next byte in the blob, or -1 before its first */
    bool is_stream;   /* the server ignores Range, and sends the blob from its start */
    Error error;
} Fetch;

static bool is_over(const Download *download)
{
    return download->error.code < 0 || download->transfer->stop;
}

static void give_back(Downloader *downloader, Download *download, Block *block)
{
    block->next = downloader->spare;
    downloader->spare = block;
    download->blocks_held--;
    pthread_cond_signal(&downloader->has_work);
    pthread_cond_broadcast(&downloader->changed);
}

static void close_if_ended(Downloader *downloader, Download *download)
{
    if (!download->output || download->connections > 0 ||
        (download->delivered < download->size && !is_over(download)))
        return;
    while (download->early) {
        Block *block = download->early;
        download->early = block->next;
        give_back(downloader, download, block);
    }
    channel_close(TAKE(download->output));
}

static void deliver(Download *download, Block *block)
{
    Block **place = &download->early;
    while (*place && (*place)->offset < block->offset)
        place = &(*place)->next;
    block->next = *place;
    *place = block;

    while (download->early && download->early->offset == download->delivered) {
        block = download->early;
        download->early = block->next;
        download->delivered += (int64_t)block->size;
        channel_put(download->output, block);
    }
}

static void assign_block(Fetch *fetch)
{
    Download *download = fetch->download;
    size_t left = (size_t)(download->size - download->assigned);
    Block *block = fetch->block = fetch->downloader->spare;

    fetch->downloader->spare = block->next;
    fetch->filled = 0;
    block->offset = download->assigned;
    block->size = left < BLOCK_SIZE ? left : BLOCK_SIZE;
    download->assigned += (int64_t)block->size;
    download->blocks_held++;
}

/* Each blob has one block at least. The rest go by the bytes left, so that all end together. */
static double urgency(const Download *download)
{
    double left = (double)(download->size - download->assigned);
    return download->blocks_held == 0 ? left * 1e12 : left / download->blocks_held;
}

static Download *choose_download(const Downloader *downloader)
{
    Download *best = NULL;
    if (!downloader->spare || downloader->waiting_streams > 0 ||
        (downloader->yielding && downloader->busy_count >= YIELDING_CONNECTION_COUNT))
        return NULL;
    for (Download *each = downloader->downloads; each; each = each->next) {
        if (each->assigned < each->size && !is_over(each) &&
            (each->has_ranges || each->connections == 0) &&
            (!best || urgency(each) > urgency(best)))
            best = each;
    }
    return best;
}

static bool begin_reply(Fetch *fetch, const Reply *reply)
{
    Download *download = fetch->download;
    int64_t wanted = fetch->block->offset + (int64_t)fetch->filled;
    fetch->is_stream = reply->status == 200;
    fetch->position = fetch->is_stream ? 0 : reply->range_start;
    if (!fetch->is_stream && reply->range_start != wanted) {
        (void)error_set(&fetch->error, PULL_USE_CRI, "the registry answers with another range");
        return false;
    }
    if (reply->total_size >= 0 && reply->total_size != download->size) {
        (void)error_set(&fetch->error, -EBADMSG, "the registry has %" PRId64 " bytes, not %" PRId64,
                        reply->total_size, download->size);
        (void)error_fix(&fetch->error, DAMAGE_FIX);
        return false;
    }

    HOLD(&fetch->downloader->lock);
    if (download->host == fetch->host)
        text_replace(&download->location, reply->location);
    download->has_ranges = !fetch->is_stream;
    pthread_cond_signal(&fetch->downloader->has_work);
    return true;
}

/* A stream goes on with the next block, unless another connection has taken that on. */
static void finish_block(Fetch *fetch)
{
    Downloader *downloader = fetch->downloader;
    Download *download = fetch->download;
    HOLD(&downloader->lock);
    deliver(download, TAKE(fetch->block));

    downloader->waiting_streams++;
    while (fetch->is_stream && !fetch->block && download->assigned == fetch->position &&
           download->assigned < download->size && !is_over(download)) {
        if (downloader->spare)
            assign_block(fetch);
        else
            pthread_cond_wait(&downloader->changed, &downloader->lock);
    }
    downloader->waiting_streams--;
    if (fetch->is_stream)
        pthread_cond_signal(&downloader->has_work);
}

static bool receive(void *context, const Reply *reply, const uint8_t *data, size_t size)
{
    Fetch *fetch = context;
    if (fetch->position < 0 && !begin_reply(fetch, reply))
        return false;
    while (size > 0 && fetch->block) {
        Block *block = fetch->block;
        size_t known = (size_t)(block->offset + (int64_t)fetch->filled - fetch->position);
        size_t length = known > 0 ? known : block->size - fetch->filled;
        if (length > size)
            length = size;
        if (known == 0) {
            memcpy(block->data + fetch->filled, data, length);
            fetch->filled += length;
            *fetch->download->transfer->received_bytes += (int64_t)length;
        }
        data += length;
        size -= length;
        fetch->position += (int64_t)length;
        if (fetch->filled == block->size)
            finish_block(fetch);
    }
    return size == 0;
}

static int request_rest(Fetch *fetch, CURL *handle, Error *err)
{
    Download *download = fetch->download;
    pthread_mutex_lock(&fetch->downloader->lock);
    AUTO_FREE char *location = xstrdup(download->location);
    fetch->host = download->host;
    pthread_mutex_unlock(&fetch->downloader->lock);

    AUTO_FREE char *range = xasprintf("Range: bytes=%" PRId64 "-%" PRId64,
                                      fetch->block->offset + (int64_t)fetch->filled,
                                      fetch->block->offset + (int64_t)fetch->block->size - 1);
    RegistryRequest request = {fetch->host, download->path,   location,
                               range,       {receive, fetch}, &download->transfer->stop};
    fetch->position = -1;
    fetch->error.code = 0;
    int r = registry_send(download->transfer->registry, handle, &request, err);
    if (!fetch->block)
        return 0;
    if (fetch->error.code < 0) {
        *err = fetch->error;
    } else if (r == 0) {
        (void)error_set(err, -ECONNRESET, "the registry's reply ends early");
        (void)error_fix(err, DAMAGE_FIX);
    }
    return error_code(err);
}

/* Pauses or turns to the next host, and says whether to try again. */
static bool recover(Fetch *fetch, Retry *retry, const Error *err)
{
    Downloader *downloader = fetch->downloader;
    Download *download = fetch->download;
    size_t next_host = registry_next_host(download->transfer->registry, fetch->host + 1);
    HOLD(&downloader->lock);
    if (is_over(download))
        return false;
    if (download->host != fetch->host)
        return true;

    free(TAKE(download->location));
    retry->max_attempts = next_host == NO_HOST ? 0 : MIRROR_ATTEMPTS;
    retry->asked_pause_ms = err->asked_pause_ms;
    int64_t pause_ms = http_error_is_transient(err->code) ? retry_next_pause_ms(retry) : -1;
    if (pause_ms < 0 && next_host == NO_HOST)
        return false;
    if (pause_ms < 0) {
        download->host = next_host;
        retry->attempts = 0;
        return true;
    }
    if (!download->was_resumed)
        log_info("resuming a download: %s", err->message);
    download->was_resumed = true;
    int64_t until_ms = clock_now_ms() + pause_ms;
    while (clock_left_ms(until_ms) > 0 && !is_over(download))
        thread_wait(&downloader->changed, &downloader->lock, until_ms);
    return !is_over(download);
}

static int fetch_block(Fetch *fetch, CURL *handle, Error *err)
{
    Retry retry = {0};
    int64_t reached = -1;
    while (request_rest(fetch, handle, err) < 0) {
        if (fetch->block->offset + (int64_t)fetch->filled > reached) {
            reached = fetch->block->offset + (int64_t)fetch->filled;
            retry = (Retry){NO_DEADLINE, .patience_ms = OUTAGE_PATIENCE_MS, .first_pause_ms = 50,
                            .longest_pause_ms = 5 * SECOND_MS};
        }
        if (!recover(fetch, &retry, err))
            return error_code(err);
    }
    return 0;
}

static void *run_connection(void *context)
{
    Downloader *downloader = context;
    CURL *handle = http_new_handle();

    pthread_mutex_lock(&downloader->lock);
    while (!downloader->closing) {
        Download *download = choose_download(downloader);
        if (!download) {
            pthread_cond_wait(&downloader->has_work, &downloader->lock);
            continue;
        }
        Fetch fetch = {downloader, .download = download};
        Error err = {0};
        assign_block(&fetch);
        download->connections++;
        downloader->busy_count++;
        if (choose_download(downloader))
            pthread_cond_signal(&downloader->has_work);

        pthread_mutex_unlock(&downloader->lock);
        int r = fetch_block(&fetch, handle, &err);
        pthread_mutex_lock(&downloader->lock);

        if (r < 0 && !is_over(download))
            download->error = err;
        if (r < 0)
            give_back(downloader, download, fetch.block);
        download->connections--;
        downloader->busy_count--;
        close_if_ended(downloader, download);
    }
    pthread_mutex_unlock(&downloader->lock);
    curl_easy_cleanup(handle);
    return NULL;
}

Downloader *downloader_new(void)
{
    return xcalloc(1, sizeof(Downloader));
}

/* Only the first download pays for this, and a page counts only once it has been used. */
static void start_connections(Downloader *downloader)
{
    downloader->memory = aligned_alloc(BLOCK_SIZE, BLOCK_COUNT * BLOCK_SIZE);
    if (!downloader->memory)
        abort();
    (void)madvise(downloader->memory, BLOCK_COUNT * BLOCK_SIZE, MADV_HUGEPAGE);
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        downloader->blocks[i] =
            (Block){downloader->memory + i * BLOCK_SIZE, .next = downloader->spare};
        downloader->spare = &downloader->blocks[i];
    }
    while (downloader->thread_count < CONNECTION_COUNT)
        downloader->threads[downloader->thread_count++] =
            thread_start("download", run_connection, downloader);
}

void downloader_yield(Downloader *downloader, bool yield)
{
    HOLD(&downloader->lock);
    downloader->yielding = yield;
    pthread_cond_signal(&downloader->has_work);
}

void downloader_free(Downloader *downloader)
{
    pthread_mutex_lock(&downloader->lock);
    downloader->closing = true;
    pthread_cond_broadcast(&downloader->has_work);
    pthread_mutex_unlock(&downloader->lock);
    for (int i = 0; i < downloader->thread_count; i++)
        pthread_join(downloader->threads[i], NULL);
    free(downloader->memory);
    free(downloader);
}

void transfer_stop(Transfer *transfer)
{
    Downloader *downloader = transfer->downloader;
    HOLD(&downloader->lock);
    transfer->stop = true;
    for (Download *each = downloader->downloads; each; each = each->next)
        close_if_ended(downloader, each);
    pthread_cond_broadcast(&downloader->changed);
}

Download *download_start(Transfer *transfer, const char *digest, int64_t size, Channel *output)
{
    Downloader *downloader = transfer->downloader;
    Download *download = xmalloc(sizeof(*download));
    HOLD(&downloader->lock);
    if (!downloader->memory)
        start_connections(downloader);
    *download = (Download){transfer,
                           xasprintf("blobs/%s", digest),
                           size,
                           output,
                           registry_next_host(transfer->registry, 0),
                           .next = downloader->downloads};
    downloader->downloads = download;
    close_if_ended(downloader, download);
    pthread_cond_signal(&downloader->has_work);
    return download;
}

void download_release(Download *download, Block *block)
{
    Downloader *downloader = download->transfer->downloader;
    HOLD(&downloader->lock);
    give_back(downloader, download, block);
}

int download_finish(Download *download, Error *err)
{
    Downloader *downloader = download->transfer->downloader;
    HOLD(&downloader->lock);
    Download **place = &downloader->downloads;
    while (*place != download)
        place = &(*place)->next;
    *place = download->next;

    *err = download->error;
    if (err->code == 0 && download->delivered < download->size)
        (void)error_errno(err, -ECANCELED, "download");
    free(download->path);
    free(download->location);
    free(download);
    return err->code;
}
