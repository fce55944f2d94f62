#include "net/download_range.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/crc64.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"

/* How long a range may fail without gaining a byte, if there is no other host to ask. */
#define OUTAGE_PATIENCE_MS (2 * MINUTE_MS)
#define MIRROR_ATTEMPTS 2
/* No younger request counts as lagging. It doubles for a range each time, for a host that is slow.
 */
#define LAG_GRACE_MS 1200
#define STREAM_BLOCK_LIMIT 4
/* TLS hands on 16 KiB at a time. This much is gathered for one write, and still fits the CPU's
 * cache. */
#define WRITE_SIZE ((size_t)256 << 10)

typedef struct Fetch {
    Downloader *downloader;
    Download *download;
    Range *range; /* NULL once it is delivered */
    size_t place;
    Pace *pace;
    unsigned generation;
    void (*rouse)(Downloader *);
    int64_t position; /* of the reply's next byte in the object, or -1 before its first */
    int64_t gained;
    int64_t elapsed_ms;
    bool is_stream; /* the server sends the object from its start */
    bool has_lagged;
    uint8_t *gathered; /* the range's last bytes, on their way to a file */
    size_t gathered_size;
    Error error;
} Fetch;

static int64_t next_wanted(const Range *range)
{
    return range->block.offset + (int64_t)range->filled;
}

static void learn_size(Fetch *fetch, int64_t size)
{
    Block *block = &fetch->range->block;
    block->size = MIN(block->size, (size_t)(size - block->offset));
    fetch->download->size = size;
    fetch->download->assigned = block->offset + (int64_t)block->size;
}

static int check_reply(Fetch *fetch, const Reply *reply, Error *err)
{
    Download *download = fetch->download;
    const char *etag = http_header(&reply->http, "ETag");
    int64_t wanted = next_wanted(fetch->range);
    if (download->size == DOWNLOAD_UNKNOWN_SIZE && reply->total_size > wanted)
        learn_size(fetch, reply->total_size);
    if (!fetch->is_stream &&
        (reply->range_start != wanted || download->size == DOWNLOAD_UNKNOWN_SIZE))
        return error_set(err, -ERANGE,
                         "the server answers with another range than it was asked for");
    if (reply->total_size >= 0 && reply->total_size != download->size)
        return error_set(err, -ESTALE, "the server has %" PRId64 " bytes, not %" PRId64,
                         reply->total_size, download->size);
    text_default(&download->etag, etag ? etag : "");
    if (download->transfer->source.may_change && !text_equal(download->etag, etag ? etag : ""))
        return error_set(err, -ESTALE, "the file has changed during its download");
    return 0;
}

static void keep_location(const Fetch *fetch, const char *location)
{
    if (fetch->download->place == fetch->place)
        text_replace(&fetch->download->location, location);
}

static bool begin_reply(Fetch *fetch, const Reply *reply)
{
    HOLD(&fetch->downloader->lock);
    fetch->is_stream = reply->http.status == 200;
    if (check_reply(fetch, reply, &fetch->error) < 0)
        return false;
    fetch->position = fetch->is_stream ? 0 : reply->range_start;
    pace_note_serving(fetch->pace);
    fetch->download->has_ranges = !fetch->is_stream;
    keep_location(fetch, reply->location);
    fetch->rouse(fetch->downloader);
    return true;
}

/* A stream goes on with the next block, unless another connection has taken that on. */
static void finish_block(Fetch *fetch)
{
    Downloader *downloader = fetch->downloader;
    Download *download = fetch->download;
    HOLD(&downloader->lock);
    download_deliver(download, &TAKE(fetch->range)->block);

    while (fetch->is_stream && !fetch->range && download->assigned == fetch->position &&
           download->assigned < download->size && !download_is_over(download) &&
           !download->unfinished) {
        if (downloader->spare && download->blocks_held < STREAM_BLOCK_LIMIT)
            fetch->range = download_assign_range(download);
        else
            thread_wait(&downloader->has_spare, &downloader->lock, clock_now_ms() + SECOND_MS);
    }
}

static bool write_gathered(Fetch *fetch)
{
    Range *range = fetch->range;
    size_t size = fetch->gathered_size;
    pthread_mutex_lock(&fetch->download->write_lock);
    int r = file_write_at(fetch->download->fd, fetch->gathered, size,
                          next_wanted(range) - (int64_t)size);
    pthread_mutex_unlock(&fetch->download->write_lock);
    range->block.crc = crc64_add(range->block.crc, fetch->gathered, size);
    fetch->gathered_size = 0;
    if (r < 0) {
        range->filled -= size;
        (void)error_errno(&fetch->error, r, "write to the disk");
        (void)error_fix(&fetch->error, r == -ENOSPC || r == -EDQUOT
                                           ? "free some space or use a larger volume"
                                           : "see dmesg for disk errors");
    }
    return r == 0;
}

/* Takes up to size bytes into the range. Gives how many, or 0 if the disk fails. */
static size_t fill_range(Fetch *fetch, const uint8_t *data, size_t size)
{
    Range *range = fetch->range;
    size = MIN(size, range->block.size - range->filled);
    if (fetch->download->fd < 0) {
        memcpy(range->block.data + range->filled, data, size);
        range->filled += size;
        return size;
    }
    if (!fetch->gathered)
        fetch->gathered = xmalloc(MIN(WRITE_SIZE, (size_t)fetch->download->size));
    size = MIN(size, WRITE_SIZE - range->filled % WRITE_SIZE);
    memcpy(fetch->gathered + fetch->gathered_size, data, size);
    fetch->gathered_size += size;
    range->filled += size;
    bool is_due = range->filled % WRITE_SIZE == 0 || range->filled == range->block.size;
    return !is_due || write_gathered(fetch) ? size : 0;
}

static bool receive(void *context, const Reply *reply, const uint8_t *data, size_t size)
{
    Fetch *fetch = context;
    _Atomic int64_t *received_bytes = fetch->download->transfer->received_bytes;
    if (fetch->position < 0 && !begin_reply(fetch, reply))
        return false;
    while (size > 0 && fetch->range) {
        Range *range = fetch->range;
        size_t known = (size_t)(next_wanted(range) - fetch->position);
        size_t length = known > 0 ? MIN(size, known) : fill_range(fetch, data, size);
        if (length == 0)
            break;
        if (known == 0) {
            fetch->gained += (int64_t)length;
            if (received_bytes)
                *received_bytes += (int64_t)length;
        }
        data += length;
        size -= length;
        fetch->position += (int64_t)length;
        if (range->filled == range->block.size)
            finish_block(fetch);
    }
    return size == 0;
}

/* A stream is left alone, since it would begin again at its first byte. */
static bool keeps_up(void *context, int64_t elapsed_ms)
{
    Fetch *fetch = context;
    const Range *range = fetch->range;
    fetch->elapsed_ms = elapsed_ms;
    if (!range || fetch->is_stream || elapsed_ms >> range->times_lagged < LAG_GRACE_MS)
        return true;
    HOLD(&fetch->downloader->lock);
    fetch->has_lagged = pace_is_lagging(fetch->pace, fetch->gained, elapsed_ms);
    return !fetch->has_lagged;
}

static int request_rest(Fetch *fetch, CURL *handle, Reply *reply, Error *err)
{
    Transfer *transfer = fetch->download->transfer;
    const Block *block = &fetch->range->block;
    AUTO_FREE char *header =
        xasprintf("Range: bytes=%" PRId64 "-%" PRId64, next_wanted(fetch->range),
                  block->offset + (int64_t)block->size - 1);
    RangeRequest request = {fetch->download->object, fetch->place,
                            .exchange = {handle,
                                         transfer->source.wants_stream ? NULL : header,
                                         {receive, keeps_up, fetch},
                                         .stop = &transfer->stop}};
    pthread_mutex_unlock(&fetch->downloader->lock);
    int r = transfer->source.send(transfer->source.context, &request, reply, err);
    if (fetch->gathered_size > 0)
        (void)write_gathered(fetch);
    free(fetch->gathered);
    pthread_mutex_lock(&fetch->downloader->lock);
    if (fetch->position >= 0)
        fetch->pace->serving--;
    if (fetch->error.code < 0)
        return (*err = fetch->error).code;
    return r;
}

/* A reply that has ended well before its range is full: the end of a stream of unknown size. */
static int end_stream(Fetch *fetch, const Reply *reply, Error *err)
{
    Download *download = fetch->download;
    if (download->size != DOWNLOAD_UNKNOWN_SIZE || reply->http.status != 200 ||
        MAX(fetch->position, 0) != next_wanted(fetch->range)) {
        (void)error_set(err, -ECONNRESET, "the server's reply ends early");
        return error_fix(err, "check the server, and any proxy or cache in front of it");
    }
    learn_size(fetch, next_wanted(fetch->range));
    Block *block = &TAKE(fetch->range)->block;
    (block->size > 0 ? download_deliver : download_give_back)(download, block);
    return 0;
}

/* Sets a time for another try, or turns to the next host. Returns false if there is neither. */
static bool recover(const Fetch *fetch, const Reply *reply, const Error *err)
{
    Download *download = fetch->download;
    const Source *source = &download->transfer->source;
    Retry *retry = &fetch->range->retry;
    bool is_transient = http_error_is_transient(err->code);
    bool is_last = !source->host(source->context, fetch->place + 1);
    Refusal refusal = {fetch->generation, err->asked_pause_ms, reply->http.status == 429};
    /* A mirror that is down is left, not waited for. */
    if (is_transient && fetch->gained == 0 && (is_last || refusal.is_throttle))
        pace_note_refusal(fetch->pace, refusal, clock_now_ms());
    if (download->place != fetch->place)
        return true;

    /* A host that is busy has found nothing wrong with the signed URL. */
    keep_location(fetch, http_status_is_transient(reply->http.status) ? reply->location : NULL);
    if (fetch->gained > 0 || retry->attempts == 0)
        *retry = (Retry){source->deadline_ms, OUTAGE_PATIENCE_MS, .first_pause_ms = 50,
                         .longest_pause_ms = 2 * SECOND_MS};
    retry->max_attempts = is_last ? source->max_attempts : MIRROR_ATTEMPTS;
    retry->asked_pause_ms = err->asked_pause_ms;
    int64_t pause_ms = is_transient ? retry_next_pause_ms(retry) : -1;
    if (pause_ms < 0) {
        retry->attempts = 0;
        if (!is_last)
            download_turn_to(download, fetch->place + 1);
        return !is_last;
    }
    if (!download->was_resumed)
        log_info("resuming a download: %s", err->message);
    download->was_resumed = true;
    fetch->range->due_ms = clock_now_ms() + pause_ms;
    return true;
}

void download_fetch_range(Download *download, Range *range, CURL *handle,
                          void (*rouse)(Downloader *))
{
    Fetch fetch = {
        download->transfer->downloader, download, range,         download->place, download->pace,
        download->pace->generation,     rouse,    .position = -1};
    AUTO_REPLY Reply reply = {.location = xstrdup(download->location)};
    Error err = {0};
    int r = request_rest(&fetch, handle, &reply, &err);
    if (r == 0 && fetch.range)
        (void)end_stream(&fetch, &reply, &err);
    if (!fetch.is_stream && (!fetch.range || fetch.has_lagged))
        pace_note_rate(fetch.pace, fetch.gained, fetch.elapsed_ms);
    if (!fetch.range) {
        pace_note_success(fetch.pace);
        return;
    }

    /* Ending a request closes its connection, so the next one takes another way. */
    if (fetch.has_lagged)
        fetch.range->times_lagged++;
    else if (!download_is_over(download) && !recover(&fetch, &reply, &err))
        download->error = err;
    download_put_off(download, fetch.range);
}
