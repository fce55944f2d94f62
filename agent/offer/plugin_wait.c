#include "offer/plugin_wait.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/file_events.h"
#include "base/log.h"
#include "state/files.h"
#include "state/timeline.h"

/* A driver can take minutes to load. Once the GPUs are checked, listing takes milliseconds. */
#define CHECKS_TIMEOUT_MS (5 * MINUTE_MS)
#define LISTING_TIMEOUT_MS (15 * SECOND_MS)

static bool checks_are_under_way(void)
{
    Timeline timeline;
    Error err = {0};

    if (!file_exists(TIMELINE_PATH) || timeline_read(&timeline, &err) < 0)
        return false;
    return timeline.state == BOOT_BOOTING && !step_has_ended(timeline_step(&timeline, "gpus"));
}

static bool must_wait(void)
{
    return file_exists(PLUGIN_NEEDED_PATH) && !file_exists(PLUGIN_LISTED_PATH);
}

void plugin_wait_listed(void)
{
    Error err = {0};

    if (!must_wait())
        return;
    AUTO_CLOSE int watch = file_events_open(RUN_DIRECTORY, &err);
    if (watch < 0)
        return;

    int64_t deadline_ms = clock_now_ms() + CHECKS_TIMEOUT_MS;
    while (must_wait() && checks_are_under_way() && file_events_wait(watch, deadline_ms))
        continue;
    deadline_ms = clock_now_ms() + LISTING_TIMEOUT_MS;
    while (must_wait()) {
        if (!file_events_wait(watch, deadline_ms)) {
            log_warning("the GPUs are not offered yet, so the kubelet may reject pods that hold "
                        "them; see 'journalctl -u gpuboot-serve'");
            return;
        }
    }
}

static void set_marker(const char *path, bool present)
{
    Error err = {0};

    if (present == file_exists(path))
        return;
    if ((present ? file_write_text(path, "", 0644, &err) : file_remove(path, &err)) < 0)
        log_error(&err);
}

void plugin_wait_set_needed(bool needed)
{
    set_marker(PLUGIN_NEEDED_PATH, needed);
}

void plugin_wait_set_listed(bool listed)
{
    set_marker(PLUGIN_LISTED_PATH, listed);
}

void plugin_wait_set_published(bool published)
{
    set_marker(SLICE_MARK_PATH, published);
}
