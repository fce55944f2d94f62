#include "models/files.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/crc64.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "net/download.h"

#define WORKER_LIMIT 64
/* A large file counts for so many connections. With few under way, a kill loses little. */
#define LARGE_FILE_WEIGHT 8
#define WRITE_BACK_FROM (1 << 20)
#define NAMED_UNCHECKED_LIMIT 20

typedef struct Worker {
    struct Crew *crew;
    pthread_t thread;
    CURL *handle;
    Transfer *transfer; /* this and the next are under the crew's lock */
    int weight;
} Worker;

typedef struct Crew {
    const FileFetch *fetch;
    const Listing *listing;
    Worker workers[WORKER_LIMIT];
    atomic_size_t unchecked;
    atomic_bool has_failed;
    pthread_mutex_t lock; /* for what follows */
    pthread_cond_t lightened;
    const ModelFile **queue; /* the largest first, so that the end is short */
    size_t next;
    int weight;
    Error error;
} Crew;

static void weigh(Worker *worker, int64_t bytes_left)
{
    int weight = (int)MIN(LARGE_FILE_WEIGHT, (bytes_left + FILE_BLOCK_SIZE - 1) / FILE_BLOCK_SIZE);
    if (weight < worker->weight)
        pthread_cond_signal(&worker->crew->lightened);
    worker->crew->weight += weight - worker->weight;
    worker->weight = weight;
}

static void note_transfer(Worker *worker, Transfer *transfer, int64_t bytes_left)
{
    HOLD(&worker->crew->lock);
    worker->transfer = transfer;
    weigh(worker, bytes_left);
    if (transfer && worker->crew->has_failed)
        transfer_stop(transfer);
}

/* verifier may be NULL. */
static int download(Worker *worker, const ModelFile *file, Source source, int fd,
                    Verifier *verifier, uint64_t *ret_crc, Error *err)
{
    const FileFetch *fetch = worker->crew->fetch;
    Transfer transfer = {fetch->downloader, source, .received_bytes = fetch->done_bytes};
    Channel blocks = {0};
    note_transfer(worker, &transfer, file->size);
    Download *running = download_start_to_file(&transfer, file->path, file->size, fd, &blocks);
    *ret_crc = 0;
    for (Block *block; (block = channel_take(&blocks));) {
        int64_t end = block->offset + (int64_t)block->size;
        *ret_crc = crc64_join(*ret_crc, block->crc, block->size);
        /* The disk starts now, and not with the sync at the end. */
        if (block->size >= WRITE_BACK_FROM)
            (void)sync_file_range(fd, block->offset, (off_t)block->size, SYNC_FILE_RANGE_WRITE);
        download_release(running, block);
        note_transfer(worker, &transfer, file->size - end);
        /* verifier_finish meets any failure again. */
        if (verifier)
            (void)verifier_read_to(verifier, end);
    }
    note_transfer(worker, NULL, 0);
    return download_finish(running, err);
}

/* The connections have taken this one as they wrote. */
static bool is_plain_crc64(const Checksum *checksum)
{
    return checksum->algorithm == ALGORITHM_CRC64NVME && checksum->part_count == 0;
}

/* Returns whether it matches. Takes over verifier, which may be NULL. */
static int verify(RemoteFile *remote, Verifier *verifier, int fd, uint64_t crc, Error *err)
{
    const Checksum *checksum = &remote->checksum;
    if (!verifier && (!checksum->algorithm || is_plain_crc64(checksum)))
        return !checksum->algorithm || text_equal(checksum->hex, checksum_of_crc64(crc).hex);
    int r = verifier_finish(verifier ? verifier : verifier_new(checksum, fd, remote->file->size));
    if (r == 0 && checksum->part_count > 1) {
        if (remote->store->measure_parts(remote, err) < 0)
            return error_code(err);
        r = verifier_finish(verifier_new(checksum, fd, remote->file->size));
    }
    return r < 0 ? file_failure(err, r, "read", "it back") : r;
}

static void clear_remote(RemoteFile *remote)
{
    free(remote->checksum.part_sizes);
}

static int fetch_once(Worker *worker, const ModelFile *file, int fd, uint64_t *ret_crc, Error *err)
{
    Crew *crew = worker->crew;
    AUTO(clear_remote)
    RemoteFile remote = {crew->fetch->store, file, worker->handle, .stop = &crew->has_failed};
    const Checksum *checksum = &remote.checksum;
    Source source;
    if (remote.store->open_file(&remote, &source, err) < 0)
        return error_code(err);
    Verifier *verifier = checksum->algorithm && !is_plain_crc64(checksum)
                             ? verifier_new(checksum, fd, file->size)
                             : NULL;
    if (download(worker, file, source, fd, verifier, ret_crc, err) < 0) {
        verifier_free(verifier);
        return error_code(err);
    }
    if (!checksum->algorithm && crew->unchecked++ < NAMED_UNCHECKED_LIMIT)
        log_warning(
            "the store has no checksum for %s of %s, so only its size and version are checked",
            file->path, crew->listing->model->source);
    int r = verify(&remote, verifier, fd, *ret_crc, err);
    if (r != 0)
        return r < 0 ? r : 0;
    *crew->fetch->done_bytes -= file->size;
    (void)error_set(err, -EBADMSG, "its content does not match the store's %s checksum",
                    algorithm_name(checksum->algorithm));
    return error_fix(err, "upload it again, and check any proxy or cache on the way");
}

/* A power cut can have lost what the journal says is finished. */
static bool is_intact(const ModelFile *file, int fd)
{
    Checksum noted = checksum_of_crc64(file->crc);
    return file->is_finished && verifier_finish(verifier_new(&noted, fd, file->size)) == 1;
}

static int fetch_file(Worker *worker, const ModelFile *file, Error *err)
{
    const FileFetch *fetch = worker->crew->fetch;
    uint64_t crc = 0;
    AUTO_CLOSE int fd = staging_open_file(fetch->staging, file, err);
    if (fd < 0)
        return fd;
    if (file->size == 0 || is_intact(file, fd)) {
        *fetch->done_bytes += file->size;
        return 0;
    }
    int r = fetch_once(worker, file, fd, &crc, err);
    /* Damage on the way does not come twice; that in the store stays. */
    if (r == -EBADMSG) {
        log_warning("fetching %s again: %s", file->path, err->message);
        r = fetch_once(worker, file, fd, &crc, err);
    }
    return r < 0 ? r : staging_note_finished(fetch->staging, file, crc, err);
}

/* NULL if there is no more to do. */
static const ModelFile *take_file(Worker *worker)
{
    Crew *crew = worker->crew;
    HOLD(&crew->lock);
    weigh(worker, 0);
    while (crew->weight >= crew->fetch->connection_count && !crew->has_failed)
        thread_wait(&crew->lightened, &crew->lock, NO_DEADLINE);
    const ModelFile *file =
        crew->has_failed || crew->next == crew->listing->count ? NULL : crew->queue[crew->next++];
    weigh(worker, file ? MAX(file->size, 1) : 0);
    if (!file || crew->weight < crew->fetch->connection_count)
        pthread_cond_signal(&crew->lightened);
    return file;
}

static void fail(Crew *crew, const Error *error)
{
    HOLD(&crew->lock);
    if (crew->has_failed)
        return;
    crew->error = *error;
    crew->has_failed = true;
    for (Worker *worker = crew->workers; worker < crew->workers + WORKER_LIMIT; worker++) {
        if (worker->transfer)
            transfer_stop(worker->transfer);
    }
}

static void *work(void *context)
{
    Worker *worker = context;
    worker->handle = http_new_handle();
    for (const ModelFile *file; (file = take_file(worker));) {
        Error err = {0};
        if (fetch_file(worker, file, &err) == 0)
            continue;
        (void)error_wrap(&err, "%.300s", file->path);
        fail(worker->crew, &err);
    }
    curl_easy_cleanup(worker->handle);
    return NULL;
}

static int compare_turns(const void *a, const void *b)
{
    const ModelFile *first = *(const ModelFile *const *)a, *second = *(const ModelFile *const *)b;
    /* A failure that lasts then comes before anything is read back. */
    if (first->is_finished != second->is_finished)
        return first->is_finished ? 1 : -1;
    return first->size != second->size ? (first->size < second->size ? 1 : -1)
                                       : strcmp(first->path, second->path);
}

int files_fetch(const FileFetch *fetch, const Listing *listing, Error *err)
{
    AUTO_FREE const ModelFile **queue = xcalloc(listing->count, sizeof(const ModelFile *));
    for (size_t i = 0; i < listing->count; i++)
        queue[i] = &listing->files[i];
    qsort(queue, listing->count, sizeof(const ModelFile *), compare_turns);

    Crew crew = {fetch, listing, .queue = queue};
    size_t count = MIN(listing->count, (size_t)MIN(fetch->connection_count, WORKER_LIMIT));
    for (size_t i = 0; i < count; i++) {
        crew.workers[i].crew = &crew;
        crew.workers[i].thread = thread_start("model-file", work, &crew.workers[i]);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(crew.workers[i].thread, NULL);
    if (crew.unchecked > NAMED_UNCHECKED_LIMIT)
        log_warning("the store has no checksum for %zu more files of %s",
                    crew.unchecked - NAMED_UNCHECKED_LIMIT, listing->model->source);
    return (*err = crew.error).code;
}
