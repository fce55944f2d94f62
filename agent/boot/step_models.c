/* The step that holds the gate for the models. A unit fetches them, so that no later try loses
 * work. */
#include <sys/param.h>

#include "base/file.h"
#include "base/file_events.h"
#include "base/log.h"
#include "boot/steps.h"
#include "models/delivery.h"
#include "models/fetcher.h"
#include "models/shelf.h"
#include "models/sweep.h"
#include "net/service.h"
#include "net/systemd.h"
#include "node/disks.h"
#include "node/model_service.h"
#include "state/files.h"
#include "state/model_progress.h"
#include "state/unit_try.h"

#define UNIT_TIMEOUT_MS MINUTE_MS

/* Leaves no old model in the image. On a node that is running, the unit sees to that. */
static int make_room(const ModelPlaces *places, Error *err)
{
    const Config *config = places->config;
    if (file_exists(MODEL_POINT_DIRECTORY))
        return 0;
    for (const ModelConfig *model = config->models; model < config->models + config->model_count;
         model++) {
        AUTO_FREE char *path = xasprintf("%s/%s", places->directory, model->name);
        Shelf shelf = shelf_look(path, model);
        if (shelf.state == SHELF_OUTDATED && !shelf.is_by_hand && shelf_retire(path, err) < 0)
            return error_code(err);
    }
    (void)sweep(places);
    return 0;
}

static int prepare(const Boot *boot, const ModelPlaces *places, Error *err)
{
    const Config *config = &boot->config;
    const char *directory = places->directory;
    if (config_has_models_on_local_disks(config) || disks_hold(directory)) {
        log_info("the models are left to the boot, since instance store keeps nothing over a stop");
        return STEP_NOT_NEEDED;
    }
    if (make_room(places, err) < 0)
        return error_code(err);
    AUTO_FREE FetchJob *jobs = xcalloc(config->model_count, sizeof(FetchJob));
    AUTO(fetcher_close) Fetcher fetcher;
    fetcher_open(&fetcher, config, boot->facts.region);
    for (size_t i = 0; i < config->model_count; i++) {
        const ModelConfig *model = &config->models[i];
        jobs[i] = (FetchJob){model, xasprintf("%s/%s", directory, model->name),
                             .timeout_ms = model->timeout_ms};
        fetcher_start(&fetcher, &jobs[i]);
    }
    while (fetcher_wait(&fetcher))
        continue;
    int r = 0;
    for (const FetchJob *job = jobs; job < jobs + config->model_count; job++) {
        if (job->progress.state == PROGRESS_FAILED && r < 0)
            log_error(&job->progress.error);
        else if (job->progress.state == PROGRESS_FAILED)
            r = (*err = job->progress.error).code;
        free(job->path);
    }
    return r;
}

/* NULL if none has failed. */
static const Progress *find_failure(const Config *config, const ProgressList *published,
                                    bool required_only)
{
    for (const ModelConfig *model = config->models; model < config->models + config->model_count;
         model++) {
        const Progress *progress = model_progress_find(published, model);
        if (progress && progress->state == PROGRESS_FAILED &&
            (!required_only || model->policy == POLICY_REQUIRE))
            return progress;
    }
    return NULL;
}

/* Delivers what is whole, with no request to any store. Returns 1 if the unit has to fetch it. */
static int settle(const ModelPlaces *places, const ModelConfig *model, const Progress *earlier,
                  Error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", places->directory, model->name);
    AUTO_FREE char *id = model_id(model);
    Shelf shelf = shelf_look(path, model);
    Progress progress = {id,
                         .state = shelf.state == SHELF_WHOLE ? PROGRESS_PRESENT : PROGRESS_PENDING};
    /* A failure has been reported, and is not what the boot's unit tries again for. */
    if (shelf.state != SHELF_WHOLE && earlier && earlier->state == PROGRESS_FAILED &&
        unit_try_is_automatic())
        progress = *earlier;
    if (delivery_settle(model, path, progress.state, err) < 0 ||
        (shelf.state == SHELF_OUTDATED && !shelf.is_by_hand && shelf_retire(path, err) < 0) ||
        model_progress_publish(&progress, err) < 0)
        return error_code(err);
    return shelf.state != SHELF_WHOLE;
}

static bool has_lost_one(const ModelPlaces *places, const ProgressList *published)
{
    const Config *config = places->config;
    for (const ModelConfig *model = config->models; model < config->models + config->model_count;
         model++) {
        const Progress *progress = model_progress_find(published, model);
        AUTO_FREE char *path = xasprintf("%s/%s", places->directory, model->name);
        if (progress && progress->state == PROGRESS_PRESENT &&
            shelf_look(path, model).state != SHELF_WHOLE)
            return true;
    }
    return false;
}

static int set_to_work(const Boot *boot, const ModelPlaces *places, Error *err)
{
    const Config *config = &boot->config;
    int64_t deadline_ms = clock_now_ms() + UNIT_TIMEOUT_MS;
    AUTO_PROGRESS ProgressList published = {0};
    UnitState unit;
    /* First, so that the GPUs stay withheld if anything below fails. */
    if (model_progress_publish(NULL, err) < 0)
        return error_code(err);
    model_progress_read(&published);
    int is_new = model_service_write(config, boot->facts.gpuboot_path, err);
    if (is_new < 0 || sweep_remember(places, err) < 0 ||
        systemd_unit_state(MODELS_UNIT, &unit, err) < 0)
        return error_code(err);
    /* Whoever runs init again after a failure asks for another try. */
    if (unit.active && !is_new && !unit.needs_reload && !has_lost_one(places, &published) &&
        (unit_try_is_automatic() || !find_failure(config, &published, false)))
        return 0;

    if (service_stop(MODELS_UNIT, deadline_ms, err) < 0)
        return error_code(err);
    bool has_work = false;
    for (const ModelConfig *model = config->models; model < config->models + config->model_count;
         model++) {
        int r = settle(places, model, model_progress_find(&published, model), err);
        if (r < 0)
            return r;
        has_work |= r;
    }
    return has_work || sweep_has_work(places)
               ? service_bring_up(MODELS_UNIT, NULL, deadline_ms, err)
               : 0;
}

static int wait_for_holders(const Config *config, Error *err)
{
    int64_t longest_ms = 0;
    for (size_t i = 0; i < config->model_count; i++)
        longest_ms = MAX(longest_ms, config->models[i].timeout_ms);
    int64_t deadline_ms = clock_now_ms() + longest_ms + UNIT_TIMEOUT_MS;
    AUTO_CLOSE int watch = file_events_open(RUN_DIRECTORY, err);
    if (watch < 0)
        return watch;
    do {
        AUTO_PROGRESS ProgressList published = {0};
        model_progress_read(&published);
        const Progress *failure = find_failure(config, &published, true);
        if (failure)
            return (*err = failure->error).code;
        ProgressSum sum = model_progress_add_up(config, &published);
        buffer_clear(&sum.line);
        if (sum.state == HOLD_RELEASED)
            return 0;
    } while (clock_left_ms(deadline_ms) > 0 && file_events_wait(watch, deadline_ms));
    (void)error_set(err, -ETIMEDOUT,
                    "the models' timeouts have passed with no word from " MODELS_UNIT);
    return error_fix(err, "see 'journalctl -u " MODELS_UNIT "', and dmesg for a stuck disk");
}

int step_models(Boot *boot, int64_t deadline_ms, Error *err)
{
    (void)deadline_ms;
    const Config *config = &boot->config;
    AUTO_FREE char *directory = model_directory_of(config);
    ModelPlaces places = {config, directory, boot->facts.instance_id};
    if (boot->options->preparing)
        return config->model_count > 0 ? prepare(boot, &places, err) : STEP_NOT_NEEDED;
    if (boot->options->files_only || (config->model_count == 0 && !sweep_has_work(&places)))
        return STEP_NOT_NEEDED;
    return set_to_work(boot, &places, err) < 0 ? error_code(err) : wait_for_holders(config, err);
}
