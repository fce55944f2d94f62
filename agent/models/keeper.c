#include "models/keeper.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "image/courtesy.h"
#include "image/settings.h"
#include "models/delivery.h"
#include "models/fetcher.h"
#include "state/console.h"
#include "state/model_progress.h"

#define PUBLISH_INTERVAL_MS SECOND_MS
/* The end of a container raises no event here. */
#define LOOK_INTERVAL_MS (2 * SECOND_MS)
/* XFS frees the blocks of removed files in the background. */
#define FREEING_MS (10 * SECOND_MS)
#define IDLE_TICK_MS 250
/* A whole pool may be failing at a required model for days. */
#define LONGEST_PAUSE_MS (2 * MINUTE_MS)

typedef struct Task {
    FetchJob job;
    int64_t due_ms; /* of its next start, or NO_DEADLINE */
    bool is_running;
    bool has_failed; /* and stays so for the cluster while it is tried again */
    int64_t published_ms;
    int64_t deadline_ms; /* 0 before its first start */
    Retry retry;
} Task;

static Task task_for(const ModelPlaces *places, const ModelConfig *model,
                     const ProgressList *published)
{
    const Progress *earlier = model_progress_find(published, model);
    bool has_failed = earlier && earlier->state == PROGRESS_FAILED;
    bool is_over = has_failed ? model->policy != POLICY_REQUIRE || earlier->error.code == -EBADMSG
                              : earlier && earlier->state == PROGRESS_PRESENT;
    return (Task){
        {model, xasprintf("%s/%s", places->directory, model->name), model->timeout_ms,
         model->policy == POLICY_REQUIRE, .progress.name = model_id(model)},
        is_over ? NO_DEADLINE : 0,
        .has_failed = has_failed,
        .retry = {NO_DEADLINE, .first_pause_ms = SECOND_MS, .longest_pause_ms = LONGEST_PAUSE_MS}};
}

/* A background model leaves the link and the disk to whatever holds the gate. */
static bool is_clear_for_background(const Task *tasks, size_t count)
{
    Timeline timeline;
    Error unreadable = {0};
    for (const Task *task = tasks; task < tasks + count; task++) {
        if (task->job.model->policy != POLICY_BACKGROUND && !task->has_failed &&
            (task->is_running || task->due_ms != NO_DEADLINE))
            return false;
    }
    return timeline_read(&timeline, &unreadable) < 0 || !timeline_is_under_way(&timeline) ||
           step_has_ended(timeline_step(&timeline, "images"));
}

static void conclude(Task *task)
{
    const ModelConfig *model = task->job.model;
    Progress *progress = &task->job.progress;
    Error err = {0};
    task->is_running = false;
    if (delivery_settle(model, task->job.path, progress->state, &err) < 0)
        *progress = (Progress){progress->name, PROGRESS_FAILED, .error = err};
    task->has_failed = progress->state == PROGRESS_FAILED;
    if (!task->has_failed)
        return;
    AUTO_FREE char *subject = xasprintf("model-%s", model->name);
    AUTO_FREE char *sentence =
        xasprintf("%s; %s", progress->error.message, error_remedy(&progress->error));
    log_warning("the model %s is unavailable: %s", model->name, sentence);
    /* That of a required one is the step's failure. */
    if (model->policy != POLICY_REQUIRE)
        console_tell_failure(subject, sentence);
    /* To fetch a damaged model over and over would cost its size each time. */
    else if (progress->error.code != -EBADMSG)
        task->due_ms = clock_now_ms() + retry_next_pause_ms(&task->retry);
}

/* The room that it lacks may be that of an old model, which a container still has. */
static void wait_for_room(Task *task)
{
    Progress *progress = &task->job.progress;
    if (progress->state != PROGRESS_FAILED || progress->error.code != -ENOSPC ||
        clock_left_ms(task->deadline_ms) == 0)
        return;
    progress->state = PROGRESS_UNDER_WAY;
    task->is_running = false;
    task->due_ms = clock_within(retry_next_pause_ms(&task->retry), task->deadline_ms);
    task->published_ms = 0;
}

static void publish(Task *task)
{
    Error err = {0};
    bool has_ended = task->job.progress.state != PROGRESS_UNDER_WAY;
    if (has_ended)
        conclude(task);
    else if (task->has_failed || clock_now_ms() - task->published_ms < PUBLISH_INTERVAL_MS)
        return;
    task->published_ms = clock_now_ms();
    /* The gate waits for the last word, so that must get through, if only once /run has room. */
    for (Retry retry = {.deadline_ms = NO_DEADLINE};
         model_progress_publish(&task->job.progress, &err) < 0 && has_ended && retry_wait(&retry);)
        log_error(&err);
}

/* Returns whether any is running, or will. */
static bool start_those_due(Fetcher *fetcher, Task *tasks, size_t count)
{
    bool has_work = false;
    for (Task *task = tasks; task < tasks + count; task++) {
        if (task->due_ms <= clock_now_ms() && (task->job.model->policy != POLICY_BACKGROUND ||
                                               is_clear_for_background(tasks, count))) {
            task->job.timeout_ms = task->has_failed ? 0 : task->job.model->timeout_ms;
            if (task->deadline_ms == 0)
                task->deadline_ms = clock_now_ms() + task->job.timeout_ms;
            task->due_ms = NO_DEADLINE;
            task->is_running = true;
            fetcher_start(fetcher, &task->job);
        }
        has_work |= task->is_running || task->due_ms != NO_DEADLINE;
    }
    return has_work;
}

void keeper_run(const ModelPlaces *places, const Facts *facts)
{
    const Config *config = places->config;
    AUTO_FREE Task *tasks = xcalloc(config->model_count + 1, sizeof(Task));
    AUTO_PROGRESS ProgressList published = {0};
    AUTO_CONTAINERD_SETTINGS ContainerdSettings containerd = {0};
    AUTO(fetcher_close) Fetcher fetcher;
    model_progress_read(&published);
    containerd_settings_read(&containerd);
    fetcher_open(&fetcher, config, facts->region);
    for (size_t i = 0; i < config->model_count; i++)
        tasks[i] = task_for(places, &config->models[i], &published);

    AUTO(courtesy_clear)
    Courtesy courtesy = {fetcher.setting.downloader, containerd.socket_path, .config = config};
    /* First, since the new models may need the room of the old. */
    int64_t freed_by_ms = sweep_has_work(places) ? clock_now_ms() + FREEING_MS : 0;
    bool has_leftovers = sweep(places);
    int64_t next_look_ms = clock_now_ms() + LOOK_INTERVAL_MS;
    while (start_those_due(&fetcher, tasks, config->model_count) || has_leftovers) {
        if (!fetcher.running)
            clock_sleep_ms(IDLE_TICK_MS);
        bool is_fetching = fetcher_wait(&fetcher);
        for (Task *task = tasks; task < tasks + config->model_count; task++) {
            if (!task->is_running)
                continue;
            if (has_leftovers || clock_left_ms(freed_by_ms) > 0)
                wait_for_room(task);
            publish(task);
        }
        if (is_fetching)
            courtesy_tend(&courtesy);
        if (has_leftovers && clock_left_ms(next_look_ms) == 0) {
            has_leftovers = sweep(places);
            freed_by_ms = clock_now_ms() + FREEING_MS;
            next_look_ms = clock_now_ms() + LOOK_INTERVAL_MS;
        }
    }
    for (size_t i = 0; i < config->model_count; i++) {
        free(tasks[i].job.path);
        free(tasks[i].job.progress.name);
    }
}
