#include "net/service.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "net/systemd.h"

static const char *newer_file(const StringList *paths, int64_t started_usec)
{
    for (size_t i = 0; paths && i < paths->count; i++) {
        AUTO_FREE char *directory = path_parent(paths->items[i]);
        struct stat status;
        if ((lstat(paths->items[i], &status) == 0 || lstat(directory, &status) == 0) &&
            (int64_t)status.st_ctim.tv_sec * 1000000 + status.st_ctim.tv_nsec / 1000 > started_usec)
            return paths->items[i];
    }
    return NULL;
}

int service_bring_up(const char *unit, const StringList *paths, int64_t deadline_ms, Error *err)
{
    UnitState state;
    if (systemd_unit_state(unit, &state, err) < 0)
        return error_code(err);
    if ((state.needs_reload || !state.exists) && systemd_reload(deadline_ms, err) < 0)
        return error_code(err);
    if (!state.active && !state.busy)
        return systemd_start(unit, deadline_ms, err);

    AUTO_LIST StringList own = {0};
    if (systemd_unit_files(unit, &own, err) < 0)
        return error_code(err);
    const char *newer = newer_file(paths, state.started_usec);
    /* A unit whose job is still queued has read nothing yet. */
    if (!newer && state.started_usec > 0)
        newer = newer_file(&own, state.started_usec);
    if (!newer)
        return state.active ? 0 : systemd_start(unit, deadline_ms, err);
    log_info("restarting %s, since %s has changed", unit, newer);
    return systemd_restart(unit, deadline_ms, err);
}

int service_stop(const char *unit, int64_t deadline_ms, Error *err)
{
    UnitState state;
    if (systemd_unit_state(unit, &state, err) < 0)
        return error_code(err);
    if (!state.active && !state.busy)
        return 0;
    return systemd_stop(unit, deadline_ms, err) < 0 ? error_code(err) : 1;
}
