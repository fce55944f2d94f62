#include "image/prepull.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "image/cri.h"
#include "image/settings.h"
#include "model/image_progress.h"

typedef struct Pull {
    const ImageConfig *image;
    PrepullPurpose purpose;
    const char *socket_path;
    ImageProgress progress;
    pthread_t thread;
    bool has_thread;
} Pull;

static void publish(Pull *pull, ImageState state)
{
    Error err = {0};
    pull->progress.state = state;
    if (pull->purpose != PREPULL_FOR_PREPARE && image_progress_publish(&pull->progress, &err) < 0)
        log_error(&err);
}

static bool retries_after_timeout(const Pull *pull)
{
    return pull->purpose == PREPULL_IN_BACKGROUND && pull->image->policy == IMAGE_REQUIRE;
}

static int try_once(Pull *pull, int64_t deadline_ms, Error *err)
{
    const char *name = pull->image->name;
    AUTO_GRPC GrpcClient *client = NULL;
    AUTO_CRI_IMAGE CriImage image = {0};
    if (grpc_connect(pull->socket_path, deadline_ms, &client, err) < 0 ||
        cri_image_status(client, name, deadline_ms, &image, err) < 0)
        return error_code(err);
    if (!image.present) {
        if (!retries_after_timeout(pull))
            publish(pull, IMAGE_PULLING);
        if (cri_pull(client, name, deadline_ms, err) < 0 ||
            cri_image_status(client, name, deadline_ms, &image, err) < 0)
            return error_code(err);
    }
    pull->progress.cuda_needed = TAKE(image.cuda_needed);
    return 0;
}

/* A required image may yet be pushed, or the role be given access to it. */
static bool is_worth_retrying(const Pull *pull, int code)
{
    if (code == -ENOSPC)
        return false;
    return (code != -ENOENT && code != -EACCES) ||
           (pull->image->policy == IMAGE_REQUIRE && pull->purpose != PREPULL_FOR_PREPARE);
}

static void *run(void *context)
{
    Pull *pull = context;
    Error *err = &pull->progress.error;
    int64_t start_ms = clock_now_ms();
    Retry retry = {
        .deadline_ms = retries_after_timeout(pull) ? NO_DEADLINE
                                                   : start_ms + pull->image->timeout_ms,
        .first_pause_ms = 500,
    };
    while (try_once(pull, retry.deadline_ms, err) < 0) {
        if (err->code == -ETIMEDOUT && clock_left_ms(retry.deadline_ms) == 0) {
            (void)error_set(err, -ETIMEDOUT, "it was not pulled within its timeout");
            (void)error_fix(err, "check the route to the registry, or give it a longer timeout");
        }
        if (!is_worth_retrying(pull, err->code) || !retry_wait(&retry)) {
            log_warning("%s is unavailable: %s; %s", pull->image->name, err->message, err->fix);
            publish(pull, IMAGE_FAILED);
            return NULL;
        }
    }
    *err = (Error){0};
    log_info("%s is present after %lld ms", pull->image->name,
             (long long)(clock_now_ms() - start_ms));
    publish(pull, IMAGE_PRESENT);
    return NULL;
}

static bool is_wanted(const ImageConfig *image, PrepullPurpose purpose)
{
    if (purpose == PREPULL_FOR_GATE)
        return image->policy != IMAGE_BACKGROUND;
    return purpose == PREPULL_FOR_PREPARE || image->policy != IMAGE_WAIT;
}

int prepull_images(const Config *config, PrepullPurpose purpose, Error *err)
{
    AUTO_CONTAINERD_SETTINGS ContainerdSettings settings = {0};
    AUTO_FREE Pull *pulls = xcalloc(config->image_count + 1, sizeof(*pulls));
    containerd_settings_read(&settings);
    for (size_t i = 0; i < config->image_count; i++) {
        const ImageConfig *image = &config->images[i];
        pulls[i] = (Pull){image, purpose, settings.socket_path,
                          .progress.name = (char *)image->name};
        if (!is_wanted(image, purpose))
            continue;
        pulls[i].has_thread = pthread_create(&pulls[i].thread, NULL, run, &pulls[i]) == 0;
        if (!pulls[i].has_thread)
            (void)run(&pulls[i]);
    }
    int r = 0;
    for (Pull *pull = pulls; pull < pulls + config->image_count; pull++) {
        if (pull->has_thread)
            pthread_join(pull->thread, NULL);
        free(pull->progress.cuda_needed);
        if (r == 0 && pull->progress.state == IMAGE_FAILED &&
            (purpose == PREPULL_FOR_PREPARE || pull->image->policy == IMAGE_REQUIRE)) {
            *err = pull->progress.error;
            r = error_wrap(err, "pull %s", pull->image->name);
        }
    }
    return r;
}
