#include "image/prepull.h"

#include "base/clock.h"
#include "base/file_events.h"
#include "base/log.h"
#include "image/batch.h"
#include "state/files.h"
#include "state/node_report.h"
#include "state/unit_try.h"

/* Longer than a try waits for a join that does not come. */
#define JOIN_TIMEOUT_MS (6 * MINUTE_MS)

static bool has_joined(void)
{
    AUTO_NODE_REPORT NodeReport report = {0};
    node_report_read(&report);
    return report.registered;
}

/* A try that ends with no join drops its pulls, so after a failure they start only with one. */
static void wait_for_join(void)
{
    int64_t deadline_ms = clock_now_ms() + JOIN_TIMEOUT_MS;
    Error ignored = {0};
    AUTO_CLOSE int watch = file_events_open(RUN_DIRECTORY, &ignored);
    while (!has_joined() && watch >= 0 && clock_left_ms(deadline_ms) > 0 &&
           file_events_wait(watch, deadline_ms))
        continue;
}

static bool is_wanted(const ImageConfig *image, PrepullPurpose purpose, const Progress *earlier)
{
    if (purpose == PREPULL_FOR_PREPARE)
        return true;
    /* Its failure has been reported, and is not what the unit tries again for. */
    if (image->policy == POLICY_WAIT && earlier && earlier->state == PROGRESS_FAILED &&
        unit_try_is_automatic())
        return false;
    if (purpose == PREPULL_FOR_GATE)
        return image->policy != POLICY_BACKGROUND;
    return image->policy != POLICY_WAIT;
}

static BatchItem item_for(const ImageConfig *image, PrepullPurpose purpose, const Progress *earlier)
{
    bool is_required = image->policy == POLICY_REQUIRE && purpose != PREPULL_FOR_PREPARE;
    bool is_past_timeout = is_required && purpose == PREPULL_IN_BACKGROUND;
    return (BatchItem){
        image->name,
        .pin_until_used = image->policy == POLICY_WAIT,
        .timeout_ms = is_past_timeout ? 0 : image->timeout_ms,
        .is_required = is_required,
        .has_failed = is_required && earlier && earlier->state == PROGRESS_FAILED,
    };
}

int prepull_images(const Config *config, PrepullPurpose purpose, Error *err)
{
    AUTO_CONTAINERD_SETTINGS ContainerdSettings settings = {0};
    AUTO_PROGRESS ProgressList published = {0};
    AUTO_FREE BatchItem *items = xcalloc(config->image_count + 1, sizeof(*items));
    size_t count = 0;
    if (purpose == PREPULL_FOR_GATE && unit_try_is_automatic())
        wait_for_join();
    containerd_settings_read(&settings);
    image_progress_read(&published);
    for (size_t i = 0; i < config->image_count; i++) {
        const ImageConfig *image = &config->images[i];
        const Progress *earlier = progress_find(&published, image->name);
        if (is_wanted(image, purpose, earlier))
            items[count++] = item_for(image, purpose, earlier);
    }

    BatchOptions options = {.pull = {settings.socket_path, .config = config,
                                     .in_boot = purpose != PREPULL_FOR_PREPARE}};
    batch_run(&options, items, count);

    int r = 0;
    for (BatchItem *item = items; item < items + count; item++) {
        free(item->id);
        if (item->error.code == 0)
            continue;
        log_warning("%s is unavailable: %s; %s", item->name, item->error.message,
                    error_remedy(&item->error));
        if (r == 0 && (purpose == PREPULL_FOR_PREPARE || item->is_required)) {
            *err = item->error;
            r = error_wrap(err, "pull %s", item->name);
        }
    }
    return r;
}
