#include "models/fetcher.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/thread.h"
#include "image/progress_bar.h"
#include "net/download.h"

/* A core decrypts, sums and writes what about this many of S3's connections carry, at 85 MB/s each.
 */
#define CONNECTIONS_PER_CPU 8
#define FEWEST_CONNECTIONS 32
/* Twice what 100 Gb/s needs, and within the bound on memory. */
#define MOST_CONNECTIONS 256
#define DESCRIPTOR_COUNT 4096
#define TICK_MS 200
#define LOG_INTERVAL_MS (5 * SECOND_MS)
#define CHANGED_ATTEMPTS 5
/* S3 there names any bucket's own region. */
#define FIRST_REGION "us-east-1"

static int count_connections(void)
{
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
    return MIN(MAX(count * CONNECTIONS_PER_CPU, FEWEST_CONNECTIONS), MOST_CONNECTIONS);
}

void fetcher_open(Fetcher *ret, const Config *config, const char *region)
{
    /* libcurl keeps three descriptors for each connection. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < DESCRIPTOR_COUNT) {
        limit.rlim_cur = MIN(limit.rlim_max, DESCRIPTOR_COUNT);
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
    int count = count_connections();
    *ret = (Fetcher){.setting = {config, region ? region : FIRST_REGION,
                                 downloader_new_for_files(count), count}};
}

static bool is_worth_retrying(const FetchJob *job, int code, int attempts)
{
    if (job->timeout_ms == 0)
        return code == -ESTALE && attempts < CHANGED_ATTEMPTS;
    if (code == -ENOENT || code == -EACCES)
        return job->is_awaited;
    return code == -ESTALE || code == -EAGAIN || http_error_is_transient(code);
}

static void note_retry(FetchJob *job, const Error *err)
{
    HOLD(&job->fetcher->lock);
    if (!text_equal(job->error.message, err->message)) {
        progress_bar_erase();
        log_warning("trying %s again: %s", job->model->name, err->message);
    }
    job->error = *err;
    job->meter.total_bytes = 0;
}

/* An attempt that the timeout has cut short says less than the one before it, unless it got on. */
static int explain_timeout(const FetchJob *job, const Error *last, Error *err)
{
    if (last->code == -EACCES || (last->code < 0 && job->meter.done_bytes == 0))
        return (*err = *last).code;
    AUTO_FREE char *figures = progress_figures(
        &(Progress){.done_bytes = job->meter.done_bytes, .total_bytes = job->meter.total_bytes});
    AUTO_FREE char *cause = xstrdup(job->meter.done_bytes > 0 ? figures : err->message);
    (void)error_set(err, -ETIMEDOUT, "it was not fetched within its timeout: %s", cause);
    return error_fix(
        err, "check the route to the store and the disk's speed, or give it a longer timeout");
}

static int fetch_with_retries(FetchJob *job, Error *err)
{
    Retry retry = {job->timeout_ms ? job->start_ms + job->timeout_ms : NO_DEADLINE,
                   .first_pause_ms = 500};
    Error last = {0};
    while (fetch_model(&job->fetcher->setting, job->model, job->path, retry.deadline_ms,
                       &job->meter, err) < 0) {
        if (clock_left_ms(retry.deadline_ms) < TICK_MS && err->code != -ENOSPC)
            return explain_timeout(job, &last, err);
        retry.asked_pause_ms = err->asked_pause_ms;
        int64_t pause_ms = retry_next_pause_ms(&retry);
        if (!is_worth_retrying(job, err->code, retry.attempts) ||
            (pause_ms < 0 && !job->is_awaited))
            return error_code(err);
        last = *err;
        note_retry(job, err);
        /* A lasting failure can get the node replaced, so it must not come early. */
        clock_sleep_ms(pause_ms < 0 ? clock_left_ms(retry.deadline_ms) : pause_ms);
    }
    return 0;
}

static void *run_job(void *context)
{
    FetchJob *job = context;
    Error err = {0};
    int r = fetch_with_retries(job, &err);
    if (r < 0) {
        AUTO_FREE char *remedy = xstrdup(error_remedy(&err));
        (void)error_wrap(&err, "fetch %s", job->model->source);
        (void)error_fix(&err, "%s", remedy);
        /* A file's name is in it, and that can hold anything. */
        text_one_line(err.message);
    }
    HOLD(&job->fetcher->lock);
    job->error = r < 0 ? err : (Error){0};
    job->has_ended = true;
    pthread_cond_signal(&job->fetcher->changed);
    return NULL;
}

void fetcher_start(Fetcher *fetcher, FetchJob *job)
{
    job->progress = (Progress){job->progress.name, .state = PROGRESS_UNDER_WAY};
    job->start_ms = job->measured_ms = job->logged_ms = clock_now_ms();
    job->meter.total_bytes = job->meter.done_bytes = 0;
    job->error = (Error){0};
    job->has_ended = false;
    job->fetcher = fetcher;
    job->next = fetcher->running;
    fetcher->running = job;
    job->thread = thread_start("model", run_job, job);
}

static void conclude(FetchJob *job, int64_t now_ms)
{
    pthread_join(job->thread, NULL);
    progress_bar_erase();
    job->progress.state = job->error.code < 0 ? PROGRESS_FAILED : PROGRESS_PRESENT;
    double seconds = (double)(now_ms - job->start_ms + 1) / SECOND_MS;
    AUTO_FREE char *size = progress_size_text(job->progress.total_bytes);
    AUTO_FREE char *rate =
        progress_size_text((int64_t)((double)job->progress.total_bytes / seconds));
    if (job->error.code == 0 && job->progress.total_bytes > 0)
        log_info("the model %s is whole after %.1f s: %s at %s/s", job->model->name, seconds, size,
                 rate);
    else if (job->error.code == 0)
        log_info("the model %s is whole", job->model->name);
}

static void update(FetchJob *job, int64_t now_ms, Progress *sum)
{
    Progress *progress = &job->progress;
    progress_measure(progress, job->meter.done_bytes, job->start_ms, job->measured_ms, now_ms);
    progress->total_bytes = job->meter.total_bytes;
    progress->error = job->error;
    job->measured_ms = now_ms;
    if (job->has_ended || progress->total_bytes == 0)
        return;
    sum->done_bytes += progress->done_bytes;
    sum->total_bytes += progress->total_bytes;
    sum->bytes_per_second += progress->bytes_per_second;
    if (now_ms - job->logged_ms >= LOG_INTERVAL_MS && !progress_bar_is_shown()) {
        AUTO_FREE char *figures = progress_figures(progress);
        log_info("fetching %s: %s", job->model->name, figures);
        job->logged_ms = now_ms;
    }
}

bool fetcher_wait(Fetcher *fetcher)
{
    HOLD(&fetcher->lock);
    const FetchJob *ended = fetcher->running;
    while (ended && !ended->has_ended)
        ended = ended->next;
    if (fetcher->running && !ended)
        thread_wait(&fetcher->changed, &fetcher->lock, clock_now_ms() + TICK_MS);

    int64_t now_ms = clock_now_ms();
    Progress sum = {0};
    for (FetchJob **place = &fetcher->running, *job; (job = *place);) {
        update(job, now_ms, &sum);
        if (job->has_ended) {
            conclude(job, now_ms);
            *place = job->next;
        } else {
            place = &job->next;
        }
    }
    if (sum.total_bytes > 0)
        progress_bar_draw(&sum);
    return fetcher->running;
}

void fetcher_close(Fetcher *fetcher)
{
    downloader_free(fetcher->setting.downloader);
}
