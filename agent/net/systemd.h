/* Units over sd-bus. Each call has a connection of its own, so any thread may call. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/text.h"

/* These wait for the job's result. A start leaves a running unit alone. */
int systemd_start(const char *unit, int64_t deadline_ms, Error *err);
int systemd_restart(const char *unit, int64_t deadline_ms, Error *err);
int systemd_stop(const char *unit, int64_t deadline_ms, Error *err);
/* These queue the job and return at once. */
int systemd_queue_start(const char *unit, Error *err);
int systemd_queue_restart(const char *unit, Error *err);
int systemd_reload(int64_t deadline_ms, Error *err);

typedef struct UnitState {
    bool exists;
    bool active;
    bool failed;
    bool busy;            /* it has a job queued, or is starting or stopping */
    bool needs_reload;    /* its files have changed since systemd read them */
    int64_t started_usec; /* wall-clock time at which it last left the inactive state, or 0 */
} UnitState;

int systemd_unit_state(const char *unit, UnitState *ret, Error *err);
/* Appends the unit's file, wherever it lives, and then its drop-ins. An absent unit has none. */
int systemd_unit_files(const char *unit, StringList *ret, Error *err);
/* Waits until the unit is not busy. One that is absent or has no job is not waited for. */
int systemd_wait_settled(const char *unit, int64_t deadline_ms, UnitState *ret, Error *err);

typedef struct UnitActivity {
    const char *name;
    const char *file_path; /* "" if it has none */
    unsigned restarts;     /* after a failure, counting one that it is pausing for */
} UnitActivity;

typedef bool UnitFilter(const UnitActivity *unit, void *context);

/*
 * Waits until no unit that the filter takes is starting, or has a job. Jobs that are queued behind
 * this process's unit, or behind one of callers, could never run and are left out.
 */
int systemd_wait_for_units(UnitFilter *filter, void *context, const char *const *callers,
                           int64_t deadline_ms, Error *err);
/* The name of a failed unit that the filter takes, or NULL. The caller frees it. */
char *systemd_find_failed(UnitFilter *filter, void *context);
