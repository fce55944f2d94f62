/* Who gets the next block and the next connection. */
#include "net/download.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/thread.h"
#include "net/download_range.h"

/* A block holds one range. Together they are most of a pull's memory. */
#define BLOCK_SIZE ((size_t)4 << 20)
#define BLOCK_COUNT 32
#define CONNECTION_COUNT 28
/* So far the connections to a file may run ahead of one that lags, or of the file's reader. */
#define FILE_BLOCKS_PER_CONNECTION 8
/* So many blocks and connections are kept from a transfer that has as many, for a newcomer. */
#define RESERVE 4
#define YIELDING_CONNECTION_COUNT 2
#define IDLE_MS (3 * SECOND_MS)
#define MEMORY_SIZE (BLOCK_COUNT * BLOCK_SIZE)

static void rouse(Downloader *downloader);

static Block **find_due(Download *download, int64_t *wake_ms)
{
    Block **block = &download->unfinished;
    while (*block && !clock_has_come(((Range *)*block)->due_ms, wake_ms))
        block = &(*block)->next;
    return *block ? block : NULL;
}

static bool can_go_on(const Downloader *downloader, Download *download, int64_t *wake_ms)
{
    const Transfer *transfer = download->transfer;
    const Pace *pace = download->pace;
    if (download_is_over(download) || pace->busy >= pace->limit ||
        (!download->has_ranges && download->connections > 0) ||
        downloader->connection_count - downloader->busy_count <=
            MIN(transfer->connections, RESERVE) ||
        !clock_has_come(pace->paused_until_ms, wake_ms))
        return false;
    if (download->unfinished)
        return find_due(download, wake_ms) != NULL;
    /* A host that is failing could keep a block for minutes. */
    int kept = pace->pause.attempts > 0 ? RESERVE : MIN(transfer->blocks_held, RESERVE);
    return download->assigned < download->size && downloader->spare_count > kept;
}

/* Each object has one block at least. The rest go by the bytes left, so that all end together. */
static double urgency(const Download *download)
{
    double left = (double)(download->size - download->assigned);
    return download->blocks_held == 0 ? left * 1e12 : left / download->blocks_held;
}

static bool comes_before(const Download *a, const Download *b)
{
    if (a->transfer != b->transfer)
        return a->transfer->blocks_held < b->transfer->blocks_held;
    if (!a->unfinished != !b->unfinished)
        return a->unfinished != NULL;
    return urgency(a) > urgency(b);
}

static Download *choose_download(const Downloader *downloader, int64_t *wake_ms)
{
    Download *best = NULL;
    if (downloader->yielding && downloader->busy_count >= YIELDING_CONNECTION_COUNT)
        return NULL;
    for (Download *each = downloader->downloads; each; each = each->next) {
        if (can_go_on(downloader, each, wake_ms) && (!best || comes_before(each, best)))
            best = each;
    }
    return best;
}

static void count_connection(Download *download, Pace *pace, int change)
{
    download->connections += change;
    download->transfer->connections += change;
    download->transfer->downloader->busy_count += change;
    pace->busy += change;
}

static void work_on(Download *download, CURL *handle)
{
    int64_t ignored = NO_DEADLINE;
    Pace *pace = download->pace;
    Block **due = find_due(download, &ignored);
    Range *range = due ? (Range *)blocks_take_first(due) : download_assign_range(download);
    count_connection(download, pace, 1);
    rouse(download->transfer->downloader);
    download_fetch_range(download, range, handle, rouse);
    count_connection(download, pace, -1);
    download_close_if_ended(download);
}

static void forget_hosts(Downloader *downloader)
{
    while (downloader->hosts) {
        AUTO_FREE HostPace *host = downloader->hosts;
        downloader->hosts = host->next;
        free(host->name);
    }
}

/* Either the last worker or the last download's reader may be the last to leave. */
static void release_if_idle(Downloader *downloader)
{
    if (downloader->worker_count > 0 || downloader->downloads)
        return;
    forget_hosts(downloader);
    if (downloader->memory)
        (void)madvise(downloader->memory, MEMORY_SIZE, MADV_DONTNEED);
}

static void *run_worker(void *context)
{
    Worker *worker = context;
    Downloader *downloader = worker->downloader;
    CURL *handle = http_new_handle();
    /* It has that of whichever thread wanted one more connection. */
    (void)setpriority(PRIO_PROCESS, 0, downloader->niceness);

    pthread_mutex_lock(&downloader->lock);
    int64_t idle_until_ms = clock_now_ms() + IDLE_MS;
    while (!downloader->closing) {
        int64_t wake_ms = NO_DEADLINE;
        Download *download = choose_download(downloader, &wake_ms);
        if (download) {
            work_on(download, handle);
            idle_until_ms = clock_now_ms() + IDLE_MS;
        } else if (wake_ms == NO_DEADLINE && clock_has_come(idle_until_ms, &wake_ms)) {
            break;
        } else {
            thread_wait(&downloader->has_work, &downloader->lock, wake_ms);
        }
    }
    worker->is_running = false;
    downloader->worker_count--;
    release_if_idle(downloader);
    pthread_mutex_unlock(&downloader->lock);
    curl_easy_cleanup(handle);
    return NULL;
}

/* Wakes or starts a worker, if there is or will be work for one. */
static void rouse(Downloader *downloader)
{
    int64_t wake_ms = NO_DEADLINE;
    if (!choose_download(downloader, &wake_ms) && wake_ms == NO_DEADLINE)
        return;
    pthread_cond_signal(&downloader->has_work);
    if (downloader->worker_count > downloader->busy_count ||
        downloader->worker_count == downloader->connection_count)
        return;

    Worker *worker = downloader->workers;
    while (worker->is_running)
        worker++;
    if (worker->needs_joining)
        pthread_join(worker->thread, NULL);
    *worker = (Worker){downloader, .is_running = true, .needs_joining = true};
    worker->thread = thread_start("download", run_worker, worker);
    downloader->worker_count++;
}

static Downloader *make(int connection_count, int block_count, size_t block_size, uint8_t *memory)
{
    Downloader *downloader = xmalloc(sizeof(Downloader));
    *downloader = (Downloader){.memory = memory,
                               .block_size = block_size,
                               .ranges = xcalloc((size_t)block_count, sizeof(Range)),
                               .spare_count = block_count,
                               .workers = xcalloc((size_t)connection_count, sizeof(Worker)),
                               .connection_count = connection_count,
                               .niceness = getpriority(PRIO_PROCESS, 0)};
    for (size_t i = 0; i < (size_t)block_count; i++) {
        Block *block = &downloader->ranges[i].block;
        *block = (Block){memory ? memory + i * block_size : NULL, .next = downloader->spare};
        downloader->spare = block;
    }
    return downloader;
}

Downloader *downloader_new(void)
{
    /* A page counts only once it has been used. */
    uint8_t *memory = aligned_alloc(BLOCK_SIZE, MEMORY_SIZE);
    if (!memory)
        abort();
    (void)madvise(memory, MEMORY_SIZE, MADV_HUGEPAGE);
    return make(CONNECTION_COUNT, BLOCK_COUNT, BLOCK_SIZE, memory);
}

Downloader *downloader_new_for_files(int connection_count)
{
    return make(connection_count + RESERVE, connection_count * FILE_BLOCKS_PER_CONNECTION,
                FILE_BLOCK_SIZE, NULL);
}

void downloader_yield(Downloader *downloader, bool yield)
{
    HOLD(&downloader->lock);
    downloader->yielding = yield;
    rouse(downloader);
}

void downloader_free(Downloader *downloader)
{
    pthread_mutex_lock(&downloader->lock);
    downloader->closing = true;
    pthread_cond_broadcast(&downloader->has_work);
    pthread_mutex_unlock(&downloader->lock);
    for (int i = 0; i < downloader->connection_count; i++) {
        if (downloader->workers[i].needs_joining)
            pthread_join(downloader->workers[i].thread, NULL);
    }
    forget_hosts(downloader);
    free(downloader->memory);
    free(downloader->ranges);
    free(downloader->workers);
    free(downloader);
}

void transfer_stop(Transfer *transfer)
{
    Downloader *downloader = transfer->downloader;
    HOLD(&downloader->lock);
    transfer->stop = true;
    for (Download *each = downloader->downloads; each; each = each->next)
        download_close_if_ended(each);
    pthread_cond_broadcast(&downloader->has_spare);
    rouse(downloader);
}

Download *download_start(Transfer *transfer, const char *object, int64_t size, Channel *output)
{
    return download_start_to_file(transfer, object, size, -1, output);
}

Download *download_start_to_file(Transfer *transfer, const char *object, int64_t size, int fd,
                                 Channel *output)
{
    Downloader *downloader = transfer->downloader;
    Download *download = xmalloc(sizeof(*download));
    HOLD(&downloader->lock);
    *download =
        (Download){transfer, xstrdup(object), size, output, fd, .next = downloader->downloads};
    download_turn_to(download, 0);
    downloader->downloads = download;
    download_close_if_ended(download);
    rouse(downloader);
    return download;
}

void download_release(Download *download, Block *block)
{
    Downloader *downloader = download->transfer->downloader;
    HOLD(&downloader->lock);
    download_give_back(download, block);
    rouse(downloader);
}

int download_finish(Download *download, Error *err)
{
    Downloader *downloader = download->transfer->downloader;
    HOLD(&downloader->lock);
    Download **place = &downloader->downloads;
    while (*place != download)
        place = &(*place)->next;
    *place = download->next;
    release_if_idle(downloader);

    *err = download->error;
    if (err->code == 0 && download->delivered < download->size)
        (void)error_errno(err, -ECANCELED, "download");
    free(download->object);
    free(download->location);
    free(download->etag);
    free(download);
    return err->code;
}
