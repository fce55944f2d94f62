#include "image/batch.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/thread.h"
#include "image/courtesy.h"
#include "image/progress_bar.h"
#include "image/turns.h"

#define TICK_MS 200
#define PUBLISH_INTERVAL_MS SECOND_MS
#define LOG_INTERVAL_MS (5 * SECOND_MS)
/* Damage on the way does not come twice; that in the registry stays. */
#define DAMAGED_ATTEMPTS 2
/* The longest pause of a pull with no timeout, which a whole pool may be failing at for days. */
#define ENDLESS_PAUSE_MS (2 * MINUTE_MS)

typedef struct Job {
    struct Batch *batch;
    BatchItem *item;
    Pull pull;
    Turn turn;
    pthread_t thread;
    Progress progress; /* this and what follows are under the batch's lock */
    int64_t start_ms;
    int64_t measured_ms;
    int64_t published_ms;
    int64_t logged_ms;
} Job;

typedef struct Batch {
    const BatchOptions *options;
    Unpacker unpacker;
    Turns turns;
    Job *jobs;
    size_t count;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t running;
} Batch;

static void publish(Job *job)
{
    Error err = {0};
    job->published_ms = clock_now_ms();
    if (!job->batch->options->pull.in_boot ||
        (job->item->has_failed && job->progress.state == PROGRESS_UNDER_WAY))
        return;
    if (image_progress_publish(job->batch->options->pull.config, &job->progress, &err) < 0)
        log_error(&err);
}

static bool is_worth_retrying(const Job *job, int code, int attempts)
{
    if (code == -ENOSPC || code == -ENOSYS || *job->pull.cancelled)
        return false;
    if (code == -ENOENT || code == -EACCES)
        return job->item->is_required;
    return code != -EBADMSG || attempts < DAMAGED_ATTEMPTS;
}

static void note_retry(Job *job, const Error *err)
{
    HOLD(&job->batch->lock);
    if (!text_equal(job->progress.error.message, err->message)) {
        progress_bar_erase();
        log_warning("trying %s again: %s", job->item->name, err->message);
    }
    job->progress.error = *err;
    job->pull.meter.total_bytes = job->progress.total_bytes = 0;
    publish(job);
}

/* An attempt that the timeout has cut short says less than the one before it, unless it got on. */
static int explain_timeout(const Job *job, const Error *last, Error *err)
{
    if (last->code < 0 && job->pull.meter.done_bytes == 0)
        return (*err = *last).code;
    (void)error_set(err, -ETIMEDOUT, "it was not pulled within its timeout%s%s",
                    last->code < 0 ? ", after this failure: " : "", last->message);
    return error_fix(err, "%s, or give it a longer timeout",
                     last->code < 0 ? error_remedy(last) : "check the route to the registry");
}

static void *run_job(void *context);

static bool may_give_way(const Job *job)
{
    HOLD(&job->batch->lock);
    return !job->item->is_required && job->progress.state == PROGRESS_PRESENT &&
           job->progress.total_bytes > 0;
}

static bool any_may_give_way(const Batch *batch)
{
    size_t i = 0;
    while (i < batch->count && !may_give_way(&batch->jobs[i]))
        i++;
    return i < batch->count;
}

/* Deletes the lesser images that this batch has pulled. Each is tried again afterwards, alone. */
static void make_room(const Job *required)
{
    Batch *batch = required->batch;
    for (Job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        Error ignored = {0};
        if (!may_give_way(job) ||
            pull_undo(batch->options->pull.socket_path, job->item->name, &ignored) <= 0)
            continue;
        log_info("%s gives way to %s, which is required", job->item->name, required->item->name);
        pthread_join(job->thread, NULL);
        HOLD(&batch->lock);
        free(TAKE(job->item->id));
        job->progress = (Progress){job->progress.name, .state = PROGRESS_UNDER_WAY};
        job->turn.is_alone = true;
        job->start_ms = clock_now_ms();
        publish(job);
        batch->running++;
        job->thread = thread_start("pull", run_job, job);
    }
}

/* Images that fit can crowd each other out. So only a pull that ran alone is known not to fit. */
static int pull_in_turn(Job *job, int64_t deadline_ms, Error *err)
{
    Batch *batch = job->batch;
    Pull *pull = &job->pull;
    Turn *turn = &job->turn;
    bool needs_room = false;
    int r;
    do {
        if (turn_begin(&batch->turns, turn, deadline_ms, pull->cancelled) && needs_room)
            make_room(job);
        pull->has_more_room = turn->is_alone;
        r = pull_once(&batch->unpacker, &batch->options->pull, pull, deadline_ms, err);
        bool is_misfit = r == -ENOSPC && !pull->is_known_misfit;
        bool was_crowded =
            is_misfit && !turn->is_alone && turn_has_had_company(&batch->turns, turn);
        needs_room = is_misfit && !was_crowded && !needs_room && job->item->is_required &&
                     any_may_give_way(batch);
        turn_end(&batch->turns, turn, was_crowded || needs_room,
                 job->item->is_required ? -1 : pull->meter.total_bytes);
    } while (turn->is_alone);
    return r;
}

static int pull_with_retries(Job *job, Error *err)
{
    const BatchItem *item = job->item;
    Retry retry = {item->timeout_ms ? job->start_ms + item->timeout_ms : NO_DEADLINE,
                   .first_pause_ms = 500,
                   .longest_pause_ms = item->timeout_ms ? 0 : ENDLESS_PAUSE_MS,
                   .max_attempts = item->max_attempts};
    Error last = {0};
    while (pull_in_turn(job, retry.deadline_ms, err) < 0) {
        /* The clocks of libcurl and of containerd may be a little ahead. */
        if (clock_left_ms(retry.deadline_ms) < TICK_MS && err->code != -ENOSPC)
            return explain_timeout(job, &last, err);
        retry.asked_pause_ms = err->asked_pause_ms;
        int64_t pause_ms = retry_next_pause_ms(&retry);
        if (!is_worth_retrying(job, err->code, retry.attempts))
            return error_code(err);
        if (pause_ms < 0 && !item->is_required)
            return error_code(err);
        last = *err;
        note_retry(job, err);
        /* A lasting failure can get the node replaced, so it must not come early. */
        clock_sleep_ms(pause_ms < 0 ? clock_left_ms(retry.deadline_ms) : pause_ms);
    }
    *err = (Error){0};
    return 0;
}

static void *run_job(void *context)
{
    Job *job = context;
    BatchItem *item = job->item;
    int r = pull_with_retries(job, &item->error);
    if (r < 0 && *job->pull.cancelled) {
        (void)error_set(&item->error, -ECANCELED, "it was interrupted");
        (void)error_fix(&item->error, "run the command again");
    }

    HOLD(&job->batch->lock);
    progress_bar_erase();
    if (r == 0) {
        item->id = TAKE(job->pull.image.id);
        job->progress.cuda_needed = job->pull.image.cuda_needed;
        job->progress.done_bytes = job->progress.total_bytes = job->pull.meter.total_bytes;
        pull_log_success(&job->pull, job->start_ms);
    }
    job->progress.state = r == 0 ? PROGRESS_PRESENT : PROGRESS_FAILED;
    job->progress.error = item->error;
    publish(job);
    job->batch->running--;
    pthread_cond_signal(&job->batch->changed);
    return NULL;
}

static void measure(Job *job, int64_t now_ms)
{
    progress_measure(&job->progress, job->pull.meter.done_bytes, job->start_ms, job->measured_ms,
                     now_ms);
    job->progress.total_bytes = job->pull.meter.total_bytes;
    job->measured_ms = now_ms;
}

static void report(Batch *batch)
{
    int64_t now_ms = clock_now_ms();
    Progress sum = {0};
    for (Job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        if (job->progress.state == PROGRESS_UNDER_WAY)
            measure(job, now_ms);
        sum.done_bytes += job->progress.done_bytes;
        sum.total_bytes += job->progress.total_bytes;
        if (job->progress.state != PROGRESS_UNDER_WAY || job->progress.total_bytes == 0)
            continue;
        sum.bytes_per_second += job->progress.bytes_per_second;
        if (now_ms - job->published_ms >= PUBLISH_INTERVAL_MS)
            publish(job);
        if (now_ms - job->logged_ms >= LOG_INTERVAL_MS && !progress_bar_is_shown()) {
            AUTO_FREE char *figures = progress_figures(&job->progress);
            log_info("pulling %s: %s", job->item->name, figures);
            job->logged_ms = now_ms;
        }
    }
    if (sum.total_bytes > 0)
        progress_bar_draw(&sum);
}

static bool wait_and_report(Batch *batch)
{
    HOLD(&batch->lock);
    if (batch->running > 0)
        thread_wait(&batch->changed, &batch->lock, clock_now_ms() + TICK_MS);
    if (batch->running > 0)
        report(batch);
    return batch->running > 0;
}

void batch_run(const BatchOptions *options, BatchItem *items, size_t count)
{
    AUTO_FREE Job *jobs = xcalloc(count + 1, sizeof(*jobs));
    Batch batch = {
        options, {.downloader = downloader_new()}, .jobs = jobs, .count = count, .running = count};
    static const atomic_bool never;
    int64_t now_ms = clock_now_ms();
    pthread_mutex_lock(&batch.lock);
    for (size_t i = 0; i < count; i++) {
        jobs[i] = (Job){&batch,
                        &items[i],
                        {items[i].name, options->interrupted ? options->interrupted : &never,
                         .pin_until_used = items[i].pin_until_used},
                        .progress = {(char *)items[i].name, .state = PROGRESS_UNDER_WAY},
                        .start_ms = now_ms,
                        .measured_ms = now_ms,
                        .logged_ms = now_ms};
        jobs[i].thread = thread_start("pull", run_job, &jobs[i]);
    }
    pthread_mutex_unlock(&batch.lock);

    Courtesy courtesy = {batch.unpacker.downloader, options->pull.socket_path,
                         .config = options->pull.config};
    while (wait_and_report(&batch)) {
        if (options->pull.in_boot)
            courtesy_tend(&courtesy);
    }
    courtesy_clear(&courtesy);
    for (size_t i = 0; i < count; i++) {
        pthread_join(jobs[i].thread, NULL);
        cri_image_clear(&jobs[i].pull.image);
    }
    downloader_free(batch.unpacker.downloader);
}
