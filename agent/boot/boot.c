/* The scheduler: a step starts once those it needs have passed, whatever else has failed. */
#include "boot/boot.h"

#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/redact.h"
#include "base/thread.h"
#include "boot/auto_scaling.h"
#include "boot/changes.h"
#include "boot/record.h"
#include "boot/steps.h"
#include "diagnose/bundle_upload.h"
#include "state/files.h"
#include "state/warnings.h"

#define EXIT_BAD_INPUT 2
/* A step that is stuck in the kernel cannot meet its own deadline. */
#define WATCHDOG_GRACE_MS (10 * SECOND_MS)
/* Karpenter deletes a node that has not joined after 15. */
#define SLOW_INSTALL_MS (10 * MINUTE_MS)
#define SLOW_INSTALL_WARNING                                                                       \
    "the NVIDIA install is still running 10 minutes into the boot, and Karpenter deletes a node "  \
    "that has not joined in 15; bake it into the image with 'gpuboot prepare', or set "            \
    "gpu.blockJoin: false"

typedef struct Scheduler Scheduler;

typedef struct Worker {
    Scheduler *scheduler;
    StepId id;
    pthread_t thread;
    bool started;
    bool ended;
    int64_t deadline_ms;
} Worker;

struct Scheduler {
    Boot boot;
    Timeline run;
    BootRecord record;
    Worker workers[STEP_COUNT];
    bool warned_of_install;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

/* Other programs' words are in it, and it goes to the console and the cluster. */
static Error presentable(const Error *error)
{
    AUTO_FREE char *message = redact_urls(error->message);
    Error result = {0};
    (void)error_set(&result, error->code, "%s", message);
    (void)error_fix(&result, "%s",
                    strcasestr(message, "No space left")
                        ? "the disk is full: give the node a larger volume"
                        : error_remedy(error));
    return result;
}

static void end_step(Scheduler *scheduler, StepId id, StepState state, const Error *error)
{
    StepRecord *step = &scheduler->run.steps[id];
    if (step->state != STEP_RUNNING)
        return;
    step->state = state;
    step->end_ms = clock_now_ms();
    /* `serve` would go on with the last plan. */
    Error unpublished = {0};
    if (record_plan(&scheduler->record, &scheduler->run, id, &unpublished) < 0) {
        step->state = STEP_FAILED;
        error = &unpublished;
    }
    if (step->state == STEP_FAILED)
        step->error = presentable(error);
    record_step(&scheduler->record, &scheduler->run, id);
}

static void *work(void *context)
{
    Worker *worker = context;
    Scheduler *scheduler = worker->scheduler;
    Error err = {0};
    warnings_begin_step(boot_steps[worker->id].name);
    int r = boot_steps[worker->id].run(&scheduler->boot, worker->deadline_ms, &err);
    warnings_end_step(r >= 0);

    pthread_mutex_lock(&scheduler->lock);
    worker->ended = true;
    end_step(scheduler, worker->id,
             r < 0                  ? STEP_FAILED
             : r == STEP_NOT_NEEDED ? STEP_SKIPPED
                                    : STEP_DONE,
             &err);
    pthread_cond_signal(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

static void start_step(Scheduler *scheduler, StepId id)
{
    int64_t now_ms = clock_now_ms(), timeout_ms = boot_steps[id].minutes * MINUTE_MS;
    Worker *worker = &scheduler->workers[id];
    *worker =
        (Worker){scheduler, id, .deadline_ms = timeout_ms ? now_ms + timeout_ms : NO_DEADLINE};
    scheduler->run.steps[id].state = STEP_RUNNING;
    scheduler->run.steps[id].start_ms = now_ms;
    record_step(&scheduler->record, &scheduler->run, id);

    int r = pthread_create(&worker->thread, NULL, work, worker);
    worker->started = r == 0;
    if (r != 0) {
        Error err = {0};
        (void)error_errno(&err, -r, "start a thread");
        (void)error_fix(&err, "free some memory");
        end_step(scheduler, id, STEP_FAILED, &err);
    }
}

/* Returns the steps that are running. The table lists every step after those it needs. */
static unsigned start_steps(Scheduler *scheduler)
{
    unsigned passed = 0, failed = 0, running = 0;
    for (StepId id = 0; id < STEP_COUNT; id++) {
        const StepRecord *step = &scheduler->run.steps[id];
        bool configured =
            id == STEP_CONFIG || (passed & STEP_BIT(STEP_CONFIG) && !scheduler->boot.warm);
        bool is_due =
            configured && step->state == STEP_PENDING &&
            !(step_needs(&scheduler->boot, id) & ~passed & ~(failed & boot_steps[id].forgives));
        bool omitted = step_is_omitted(scheduler->boot.options, id);
        if (is_due && !omitted)
            start_step(scheduler, id);
        passed |= step_passed(step) || (is_due && omitted) ? STEP_BIT(id) : 0;
        failed |= step->state == STEP_FAILED ? STEP_BIT(id) : 0;
        running |= step->state == STEP_RUNNING ? STEP_BIT(id) : 0;
    }
    return running;
}

/* Acts on the times that have passed, and returns the next one. */
static int64_t watch_clock(Scheduler *scheduler, unsigned running)
{
    int64_t now_ms = clock_now_ms(), next_ms = now_ms + MINUTE_MS;
    for (StepId id = 0; id < STEP_COUNT; id++) {
        int64_t deadline_ms = scheduler->workers[id].deadline_ms;
        if (!(running & STEP_BIT(id)) || deadline_ms == NO_DEADLINE)
            continue;
        if (now_ms >= deadline_ms + WATCHDOG_GRACE_MS) {
            Error err = {0};
            (void)error_set(&err, -ETIMEDOUT, "it hangs, and has passed its deadline");
            (void)error_fix(&err, "replace the instance; dmesg may name a stuck device");
            end_step(scheduler, id, STEP_FAILED, &err);
            return now_ms;
        }
        if (deadline_ms + WATCHDOG_GRACE_MS < next_ms)
            next_ms = deadline_ms + WATCHDOG_GRACE_MS;
    }
    bool installing = running & GPU_STEPS & ~STEP_BIT(STEP_GPUS);
    if (!installing || scheduler->warned_of_install || scheduler->boot.options->preparing)
        return next_ms;
    /* Counted from the machine's start, as the autoscaler counts. A moment's look is no install. */
    int64_t warn_ms = scheduler->run.steps[STEP_DRIVER].start_ms + 3 * SECOND_MS;
    warn_ms = warn_ms > SLOW_INSTALL_MS ? warn_ms : SLOW_INSTALL_MS;
    if (now_ms < warn_ms)
        return warn_ms < next_ms ? warn_ms : next_ms;
    log_warning(SLOW_INSTALL_WARNING);
    log_console("WARNING " SLOW_INSTALL_WARNING);
    scheduler->warned_of_install = true;
    return next_ms;
}

static bool has_failed(const Timeline *run)
{
    for (StepId id = 0; id < STEP_COUNT; id++) {
        if (run->steps[id].state == STEP_FAILED)
            return true;
    }
    return false;
}

static void drop_steps(Scheduler *scheduler, unsigned steps)
{
    for (StepId id = 0; id < STEP_COUNT; id++) {
        if (!(steps & STEP_BIT(id)))
            continue;
        scheduler->run.steps[id].state = STEP_PENDING;
        scheduler->run.steps[id].start_ms = 0;
        record_step(&scheduler->record, &scheduler->run, id);
    }
}

/*
 * Karpenter deletes such a node long before the install counts as failed. A child uploads, since
 * the steps are still at work on the config.
 */
static void leave_bundle_of_slow_install(Scheduler *scheduler)
{
    if (step_passed(&scheduler->run.steps[STEP_KUBELET]) ||
        !bundle_upload_is_due(&scheduler->boot.config, &scheduler->boot.facts))
        return;
    const Command upload = {ARGV(process_self(), "upload-bundle"),
                            .deadline_ms = clock_now_ms() + BUNDLE_UPLOAD_LIMIT_MS};
    Error err = {0};
    pthread_mutex_unlock(&scheduler->lock);
    if (process_run(&upload, &err) < 0)
        log_error(&err);
    bundle_upload_rearm();
    pthread_mutex_lock(&scheduler->lock);
}

static void run_steps(Scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    for (unsigned running; (running = start_steps(scheduler));) {
        /* A download is not worth waiting for on a node that cannot join. */
        if (!(running & ~steps_of_downloads()) && has_failed(&scheduler->run) &&
            !step_passed(&scheduler->run.steps[STEP_KUBELET])) {
            drop_steps(scheduler, running);
            break;
        }
        bool had_warned = scheduler->warned_of_install;
        int64_t wake_ms = watch_clock(scheduler, running);
        if (scheduler->warned_of_install && !had_warned)
            leave_bundle_of_slow_install(scheduler);
        else
            thread_wait(&scheduler->changed, &scheduler->lock, wake_ms);
    }
}

static int take_lock(Error *err)
{
    if (geteuid() != 0) {
        (void)error_set(err, -EPERM, "only root can set up a node");
        return error_fix(err, "run it with sudo; 'gpuboot check' and 'render' need no root");
    }
    int fd = file_lock(INIT_LOCK_PATH, clock_now_ms(), err);
    if (fd != -ETIMEDOUT)
        return fd;
    log_info("waiting for another gpuboot to finish");
    return file_lock(INIT_LOCK_PATH, NO_DEADLINE, err);
}

static bool ends_the_launch(const Boot *boot, int status)
{
    const BootOptions *options = boot->options;
    if (options->preparing)
        return options->in_warm_pool;
    return !boot->warm &&
           (status != EXIT_SUCCESS || !(options->omitted_steps & STEP_BIT(STEP_READY)));
}

/* Not a bake that has failed, nor input that a ready node has refused. */
static bool has_failed_the_node(const Scheduler *scheduler)
{
    const BootOptions *options = scheduler->boot.options;
    return has_failed(&scheduler->run) &&
           (options->preparing ? options->in_warm_pool
                               : scheduler->record.shown.state == BOOT_FAILED);
}

static int run_graph(const BootOptions *options, bool *ret_warm, bool *ret_again)
{
    Error err = {0};
    AUTO_CLOSE int lock = take_lock(&err);
    if (lock < 0) {
        log_error(&err);
        return EXIT_FAILURE;
    }
    Scheduler scheduler = {.boot.options = options,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER};
    steps_blank_timeline(&scheduler.run);
    record_open(&scheduler.record, &scheduler.boot);
    run_steps(&scheduler);

    int status = scheduler.boot.bad_input     ? EXIT_BAD_INPUT
                 : has_failed(&scheduler.run) ? EXIT_FAILURE
                                              : EXIT_SUCCESS;
    *ret_warm = scheduler.boot.warm;
    if (scheduler.workers[STEP_CONFIG].ended && has_failed_the_node(&scheduler))
        bundle_upload_once(&scheduler.boot.config, &scheduler.boot.facts);
    if (scheduler.workers[STEP_CONFIG].ended && ends_the_launch(&scheduler.boot, status))
        auto_scaling_signal(&scheduler.boot, status == EXIT_SUCCESS);
    if (scheduler.workers[STEP_CONFIG].ended)
        status = changes_conclude(&scheduler.boot, status, ret_again);
    for (StepId id = 0; id < STEP_COUNT; id++) {
        /* A step that was given up on still uses this stack. */
        if (scheduler.workers[id].started && !scheduler.workers[id].ended)
            _exit(status);
    }
    pthread_mutex_unlock(&scheduler.lock);
    for (StepId id = 0; id < STEP_COUNT; id++) {
        if (scheduler.workers[id].started)
            pthread_join(scheduler.workers[id].thread, NULL);
    }
    config_clear(&scheduler.boot.config);
    facts_clear(&scheduler.boot.facts);
    return status;
}

int boot_run(const BootOptions *options)
{
    bool warm = false, again = false;
    int status = run_graph(options, &warm, &again);
    if (again) {
        BootOptions second = *options;
        second.second_look = true;
        return run_graph(&second, &warm, &again);
    }
    /* A script has handed its config over, and leaves the warm pool to the unit. */
    if (!warm || options->omitted_steps & STEP_BIT(STEP_READY))
        return status;

    BootOptions preparation = *options;
    preparation.preparing = preparation.in_warm_pool = true;
    if ((status = run_graph(&preparation, &warm, &again)) != EXIT_SUCCESS)
        return status;
    auto_scaling_wait_in_service();
    return run_graph(options, &warm, &again);
}
