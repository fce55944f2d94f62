#include "boot/pause.h"

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_events.h"
#include "base/log.h"
#include "base/retry.h"
#include "state/files.h"
#include "state/timeline.h"
#include "state/unit_try.h"

/* These come on top of RestartSec. Three minutes in all leave two for the try that mends a node. */
#define FIRST_PAUSE_MS (10 * SECOND_MS)
#define LONGEST_PAUSE_MS (160 * SECOND_MS)

static unsigned count_restarts(void)
{
    AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    uint32_t restarts = 0;
    if (sd_bus_open_system(&bus) >= 0)
        (void)sd_bus_get_property_trivial(
            bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1/unit/self",
            "org.freedesktop.systemd1.Service", "NRestarts", NULL, 'u', &restarts);
    return restarts;
}

static bool boot_is_ready(void)
{
    Timeline timeline;
    Error ignored = {0};
    return timeline_read(&timeline, &ignored) == 0 && timeline.state == BOOT_READY;
}

void pause_before_try(void)
{
    /* A first try is spared the call to systemd. */
    if (!file_exists(INIT_LOCK_PATH))
        return;
    unsigned restarts = count_restarts();
    unit_try_begin(restarts);
    if (!unit_try_is_automatic())
        return;

    Retry retry = {.deadline_ms = NO_DEADLINE,
                   .first_pause_ms = FIRST_PAUSE_MS,
                   .longest_pause_ms = LONGEST_PAUSE_MS,
                   .attempts = (int)restarts - 1};
    int64_t pause_ms = retry_next_pause_ms(&retry), until_ms = clock_now_ms() + pause_ms;
    log_info("trying again in %.1f s; 'systemctl restart gpuboot' tries at once",
             (double)pause_ms / SECOND_MS);
    (void)sd_notify(0, "STATUS=Pausing after a failure, which 'gpuboot status' shows");

    /* Without a watch this is a plain sleep. */
    Error ignored = {0};
    AUTO_CLOSE int watch = file_events_open(RUN_DIRECTORY, &ignored);
    bool was_ready = boot_is_ready();
    while ((was_ready || !boot_is_ready()) && clock_left_ms(until_ms) > 0)
        (void)file_events_wait(watch, until_ms);
}
