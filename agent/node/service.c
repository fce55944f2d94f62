#include "node/service.h"

#include "base/log.h"
#include "net/systemd.h"

static const char *newer_file(const NodeFiles *files, int64_t started_usec)
{
    for (size_t i = 0; i < files->count; i++) {
        if (node_file_changed_usec(files->items[i].path) > started_usec)
            return files->items[i].path;
    }
    return NULL;
}

int service_bring_up(const char *unit, const NodeFiles *files, int64_t deadline_ms, Error *err)
{
    UnitState state;
    if (systemd_unit_state(unit, &state, err) < 0)
        return error_code(err);
    if ((state.needs_reload || !state.exists) && systemd_reload(deadline_ms, err) < 0)
        return error_code(err);

    const char *newer = state.active || state.busy ? newer_file(files, state.started_usec) : NULL;
    if (!newer)
        return state.active ? 0 : systemd_start(unit, deadline_ms, err);
    log_info("restarting %s, since %s has changed", unit, newer);
    return systemd_restart(unit, deadline_ms, err);
}
