#include "serve/unfinished_boot.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "net/systemd.h"
#include "types/paths.h"

#define LOOK_EVERY_MS (20 * SECOND_MS)

/* The first step only reads the config, and the last one only repeats the verdict. */
static bool has_work_left(const Situation *situation)
{
    const Timeline *timeline = &situation->timeline;
    for (size_t i = 1; i + 1 < timeline->count; i++) {
        if (!step_passed(&timeline->steps[i]))
            return true;
    }
    /* A change of sharing begins by withdrawing the GPUs. */
    return situation->expects_gpus && situation->checked.count == 0;
}

void unfinished_boot_tend(const Situation *situation, int64_t *next_look_ms)
{
    pid_t init = situation->timeline.pid;
    UnitState unit = {0};
    Error err = {0};
    if (clock_left_ms(*next_look_ms) > 0 || situation->unreadable.code < 0 || init == 0 ||
        process_exists(init) || !has_work_left(situation))
        return;
    *next_look_ms = clock_now_ms() + LOOK_EVERY_MS;
    if (systemd_unit_state(BOOT_UNIT, &unit, &err) < 0 || !unit.active || unit.busy)
        return;
    log_info("the last init has left work undone, so " BOOT_UNIT " goes on trying");
    if (systemd_queue_restart(BOOT_UNIT, &err) < 0)
        log_error(&err);
}
