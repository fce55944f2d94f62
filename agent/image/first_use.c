#include "image/first_use.h"

#include "base/clock.h"
#include "base/file_events.h"
#include "base/log.h"
#include "image/containerd/cri.h"
#include "image/containerd/store.h"

/* The kubelet puts a link here for each container that it has started. */
#define CONTAINER_LOG_DIRECTORY "/var/log/containers"
#define CALL_TIMEOUT_MS (30 * SECOND_MS)
#define RETRY_PAUSE_MS MINUTE_MS

/* Returns 1 once there is no more to do for the image. */
static int unpin_if_used(const char *socket_path, const char *name, Error *err)
{
    int64_t deadline_ms = clock_now_ms() + CALL_TIMEOUT_MS;
    AUTO_GRPC GrpcClient *client = NULL;
    AUTO_CRI_IMAGE CriImage image = {0};
    if (grpc_connect(socket_path, deadline_ms, &client, err) < 0 ||
        cri_image_status(client, name, deadline_ms, &image, err) < 0)
        return error_code(err);
    if (!image.pinned)
        return 1;
    int r = cri_image_is_used(client, &image, deadline_ms, err);
    if (r <= 0)
        return r;
    if (store_unpin(&(Store){client, .deadline_ms = deadline_ms}, name, err) < 0)
        return error_code(err);
    log_info("%s has been used, and is no longer pinned", name);
    return 1;
}

void first_use_watch(const Config *config)
{
    AUTO_CONTAINERD_SETTINGS ContainerdSettings settings = {0};
    AUTO_FREE bool *settled = xcalloc(config->image_count + 1, sizeof(*settled));
    Error err = {0};
    containerd_settings_read(&settings);
    AUTO_CLOSE int watch = file_events_open(CONTAINER_LOG_DIRECTORY, &err);
    if (watch < 0) {
        log_warning("images stay pinned: %s", err.message);
        return;
    }

    for (;;) {
        bool any_pinned = false, any_failed = false;
        for (size_t i = 0; i < config->image_count; i++) {
            const ImageConfig *image = &config->images[i];
            if (settled[i] || image->policy != POLICY_WAIT)
                continue;
            int r = unpin_if_used(settings.socket_path, image->name, &err);
            if (r < 0)
                log_warning("%s stays pinned for now: %s", image->name, err.message);
            settled[i] = r > 0;
            any_pinned |= r <= 0;
            any_failed |= r < 0;
        }
        if (!any_pinned)
            return;
        (void)file_events_wait(watch, any_failed ? clock_now_ms() + RETRY_PAUSE_MS : NO_DEADLINE);
    }
}
