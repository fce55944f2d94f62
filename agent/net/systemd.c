#include "net/systemd.h"

#include <stdio.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-login.h>

#include "base/clock.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define MANAGER_PATH "/org/freedesktop/systemd1"
#define MANAGER SYSTEMD ".Manager"
#define UNIT SYSTEMD ".Unit"

#define AUTO_BUS AUTO(sd_bus_flush_close_unrefp)
#define AUTO_REPLY AUTO(sd_bus_message_unrefp)
#define AUTO_BUS_ERROR AUTO(sd_bus_error_free)

static int bus_failure(Error *err, int code, const sd_bus_error *error, const char *action)
{
    if (error && error->message)
        (void)error_set(err, code, "%s: %s", action, error->message);
    else
        (void)error_errno(err, code, "%s", action);
    if (code == -ENOENT && error && error->message)
        return error_fix(err, "use a machine image that has this unit");
    return error_fix(err, "run as root, on a machine whose systemd and D-Bus are up");
}

static int connect_bus(sd_bus **ret, Error *err)
{
    int r = sd_bus_open_system(ret);
    return r < 0 ? bus_failure(err, r, NULL, "connect to systemd") : 0;
}

/* From here on, handler sees each of the manager's or the units' signals of that name. */
static int subscribe(sd_bus *bus, const char *path, const char *signal,
                     sd_bus_message_handler_t handler, void *context, Error *err)
{
    AUTO_BUS_ERROR sd_bus_error error = SD_BUS_ERROR_NULL;

    int r = sd_bus_match_signal(bus, NULL, SYSTEMD, path, NULL, signal, handler, context);
    if (r >= 0)
        r = sd_bus_call_method(bus, SYSTEMD, MANAGER_PATH, MANAGER, "Subscribe", &error, NULL, "");
    return r < 0 ? bus_failure(err, r, &error, "subscribe to systemd's signals") : 0;
}

static int wait_until(sd_bus *bus, const bool *done, int64_t deadline_ms)
{
    while (!*done) {
        int r = sd_bus_process(bus, NULL);
        if (r == 0 && clock_left_ms(deadline_ms) == 0)
            return -ETIMEDOUT;
        if (r == 0)
            r = sd_bus_wait(bus, (uint64_t)clock_left_ms(deadline_ms) * 1000);
        if (r < 0 && r != -EINTR)
            return r;
    }
    return 0;
}

typedef struct Job {
    const char *path;
    bool ended;
    char result[32];
} Job;

static int on_job_removed(sd_bus_message *message, void *context, sd_bus_error *error)
{
    Job *job = context;
    const char *path, *unit, *result;
    uint32_t id;

    (void)error;
    if (sd_bus_message_read(message, "uoss", &id, &path, &unit, &result) >= 0 &&
        text_equal(path, job->path)) {
        job->ended = true;
        snprintf(job->result, sizeof(job->result), "%s", result);
    }
    return 0;
}

static int queue_job(sd_bus *bus, const char *method, const char *unit, sd_bus_message **ret_reply,
                     Error *err)
{
    AUTO_BUS_ERROR sd_bus_error error = SD_BUS_ERROR_NULL;
    int r = sd_bus_call_method(bus, SYSTEMD, MANAGER_PATH, MANAGER, method, &error, ret_reply, "ss",
                               unit, "replace");
    return r < 0 ? bus_failure(err, r, &error, method) : 0;
}

static int run_job(const char *method, const char *verb, const char *unit, int64_t deadline_ms,
                   Error *err)
{
    Job job = {0};
    AUTO_BUS sd_bus *bus = NULL;
    AUTO_REPLY sd_bus_message *reply = NULL;

    if (connect_bus(&bus, err) < 0 ||
        subscribe(bus, MANAGER_PATH, "JobRemoved", on_job_removed, &job, err) < 0 ||
        queue_job(bus, method, unit, &reply, err) < 0)
        return error_code(err);

    int r = sd_bus_message_read(reply, "o", &job.path);
    if (r >= 0)
        r = wait_until(bus, &job.ended, deadline_ms);
    if (r < 0)
        (void)error_errno(err, r, "wait for %s to %s", unit, verb);
    else if (!text_equal(job.result, "done") && !text_equal(job.result, "skipped"))
        (void)error_set(err, -EIO, "%s did not %s (%s)", unit, verb, job.result);
    else
        return 0;
    return error_fix(err, "see 'journalctl -u %s'", unit);
}

int systemd_start(const char *unit, int64_t deadline_ms, Error *err)
{
    return run_job("StartUnit", "start", unit, deadline_ms, err);
}

int systemd_restart(const char *unit, int64_t deadline_ms, Error *err)
{
    return run_job("RestartUnit", "restart", unit, deadline_ms, err);
}

int systemd_stop(const char *unit, int64_t deadline_ms, Error *err)
{
    return run_job("StopUnit", "stop", unit, deadline_ms, err);
}

static int queue_and_leave(const char *method, const char *unit, Error *err)
{
    AUTO_BUS sd_bus *bus = NULL;
    return connect_bus(&bus, err) < 0 ? error_code(err) : queue_job(bus, method, unit, NULL, err);
}

int systemd_queue_start(const char *unit, Error *err)
{
    return queue_and_leave("StartUnit", unit, err);
}

int systemd_queue_restart(const char *unit, Error *err)
{
    return queue_and_leave("RestartUnit", unit, err);
}

int systemd_reload(int64_t deadline_ms, Error *err)
{
    AUTO_BUS sd_bus *bus = NULL;
    AUTO_BUS_ERROR sd_bus_error error = SD_BUS_ERROR_NULL;

    if (connect_bus(&bus, err) < 0)
        return error_code(err);
    (void)sd_bus_set_method_call_timeout(bus, ((uint64_t)clock_left_ms(deadline_ms) + 1) * 1000);
    int r = sd_bus_call_method(bus, SYSTEMD, MANAGER_PATH, MANAGER, "Reload", &error, NULL, "");
    return r < 0 ? bus_failure(err, r, &error, "reload systemd") : 0;
}

static int read_property(sd_bus_message *reply, const char *name, UnitState *state)
{
    const char *text = NULL, *job_path;
    uint32_t job_id = 0;
    int flag = 0, r;

    if (text_equal(name, "LoadState")) {
        r = sd_bus_message_read(reply, "v", "s", &text);
        state->exists = !text_equal(text, "not-found");
    } else if (text_equal(name, "ActiveState")) {
        r = sd_bus_message_read(reply, "v", "s", &text);
        state->active = text_equal(text, "active") || text_equal(text, "reloading");
        state->failed = text_equal(text, "failed");
        state->busy |= text_ends_with(text, "activating");
    } else if (text_equal(name, "Job")) {
        r = sd_bus_message_read(reply, "v", "(uo)", &job_id, &job_path);
        state->busy |= job_id != 0;
    } else if (text_equal(name, "NeedDaemonReload")) {
        r = sd_bus_message_read(reply, "v", "b", &flag);
        state->needs_reload = flag;
    } else if (text_equal(name, "InactiveExitTimestamp")) {
        r = sd_bus_message_read(reply, "v", "t", &state->started_usec);
    } else {
        r = sd_bus_message_skip(reply, "v");
    }
    return r;
}

static int read_state(sd_bus *bus, const char *unit, UnitState *ret, Error *err)
{
    AUTO_BUS_ERROR sd_bus_error error = SD_BUS_ERROR_NULL;
    AUTO_REPLY sd_bus_message *reply = NULL;
    AUTO_FREE char *path = NULL;
    const char *name;

    *ret = (UnitState){0};
    int r = sd_bus_path_encode(MANAGER_PATH "/unit", unit, &path);
    if (r >= 0)
        r = sd_bus_call_method(bus, SYSTEMD, path, "org.freedesktop.DBus.Properties", "GetAll",
                               &error, &reply, "s", UNIT);
    if (r >= 0)
        r = sd_bus_message_enter_container(reply, 'a', "{sv}");
    while (r >= 0 && (r = sd_bus_message_enter_container(reply, 'e', "sv")) > 0) {
        r = sd_bus_message_read(reply, "s", &name);
        if (r >= 0)
            r = read_property(reply, name, ret);
        if (r >= 0)
            r = sd_bus_message_exit_container(reply);
    }
    return r < 0 ? bus_failure(err, r, &error, "read a unit's state") : 0;
}

int systemd_unit_state(const char *unit, UnitState *ret, Error *err)
{
    AUTO_BUS sd_bus *bus = NULL;
    return connect_bus(&bus, err) < 0 ? error_code(err) : read_state(bus, unit, ret, err);
}

int systemd_unit_files(const char *unit, StringList *ret, Error *err)
{
    AUTO_BUS sd_bus *bus = NULL;
    AUTO_BUS_ERROR sd_bus_error error = SD_BUS_ERROR_NULL;
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *file = NULL;
    AUTO_FREE char **drop_ins = NULL;

    if (connect_bus(&bus, err) < 0)
        return error_code(err);
    int r = sd_bus_path_encode(MANAGER_PATH "/unit", unit, &path);
    if (r >= 0)
        r = sd_bus_get_property_string(bus, SYSTEMD, path, UNIT, "FragmentPath", &error, &file);
    if (r >= 0 && *file) {
        list_add(ret, file);
        r = sd_bus_get_property_strv(bus, SYSTEMD, path, UNIT, "DropInPaths", &error, &drop_ins);
    }
    for (char **each = drop_ins; each && *each; each++)
        list_adopt(ret, *each);
    return r < 0 ? bus_failure(err, r, &error, "read a unit's state") : 0;
}

static int on_any_job_removed(sd_bus_message *message, void *context, sd_bus_error *error)
{
    (void)message, (void)error;
    *(bool *)context = true;
    return 0;
}

/* Sets *ret_busy to a unit that is still to be waited for, if there is one. */
typedef int BusyFinder(sd_bus *bus, void *context, char **ret_busy, Error *err);

static int wait_while_busy(BusyFinder *find, void *context, int64_t deadline_ms, Error *err)
{
    bool changed = false;
    AUTO_BUS sd_bus *bus = NULL;

    if (connect_bus(&bus, err) < 0 ||
        subscribe(bus, MANAGER_PATH, "JobRemoved", on_any_job_removed, &changed, err) < 0)
        return error_code(err);

    for (;;) {
        AUTO_FREE char *busy = NULL;
        /* One look answers all the signals that have come meanwhile. */
        while (sd_bus_process(bus, NULL) > 0)
            continue;
        changed = false;
        if (find(bus, context, &busy, err) < 0)
            return error_code(err);
        if (!busy)
            return 0;
        /* A unit that stops by itself has no job, and a reload can swallow a signal. */
        int r = wait_until(bus, &changed, clock_within(SECOND_MS, deadline_ms));
        if (r < 0 && (r != -ETIMEDOUT || clock_left_ms(deadline_ms) == 0)) {
            (void)error_errno(err, r, "wait for %s to end", busy);
            return error_fix(err, "see what it waits for with 'systemctl list-jobs'");
        }
    }
}

typedef struct OneUnit {
    const char *name;
    UnitState *state;
} OneUnit;

static int find_one_busy(sd_bus *bus, void *context, char **ret_busy, Error *err)
{
    const OneUnit *unit = context;
    if (read_state(bus, unit->name, unit->state, err) < 0)
        return error_code(err);
    *ret_busy = unit->state->busy ? xstrdup(unit->name) : NULL;
    return 0;
}

int systemd_wait_settled(const char *unit, int64_t deadline_ms, UnitState *ret, Error *err)
{
    return wait_while_busy(find_one_busy, &(OneUnit){unit, ret}, deadline_ms, err);
}

/* Appends each unit whose job waits for that of one in the list, however indirectly. */
static void add_blocked(sd_bus *bus, StringList *units)
{
    for (size_t i = 0; i < units->count; i++) {
        AUTO_REPLY sd_bus_message *job = NULL;
        AUTO_REPLY sd_bus_message *waiting = NULL;
        AUTO_FREE char *path = NULL;
        const char *name;
        uint32_t id = 0;
        if (sd_bus_path_encode(MANAGER_PATH "/unit", units->items[i], &path) < 0 ||
            sd_bus_get_property(bus, SYSTEMD, path, UNIT, "Job", NULL, &job, "(uo)") < 0 ||
            sd_bus_message_read(job, "(uo)", &id, NULL) < 0 || id == 0 ||
            sd_bus_call_method(bus, SYSTEMD, MANAGER_PATH, MANAGER, "GetJobAfter", NULL, &waiting,
                               "u", id) < 0 ||
            sd_bus_message_enter_container(waiting, 'a', "(usssoo)") < 0)
            continue;
        while (sd_bus_message_read(waiting, "(usssoo)", NULL, &name, NULL, NULL, NULL, NULL) > 0) {
            if (!list_contains(units, name))
                list_add(units, name);
        }
    }
}

typedef struct Search {
    UnitFilter *filter;
    void *context;
    bool wants_failed;          /* else busy ones */
    const char *const *callers; /* NULL with wants_failed */
} Search;

static bool passes_filter(sd_bus *bus, const Search *search, const char *name, const char *path,
                          const char *detail)
{
    AUTO_FREE char *file_path = NULL;
    uint32_t restarts = 0;
    (void)sd_bus_get_property_string(bus, SYSTEMD, path, UNIT, "FragmentPath", NULL, &file_path);
    (void)sd_bus_get_property_trivial(bus, SYSTEMD, path, SYSTEMD ".Service", "NRestarts", NULL,
                                      'u', &restarts);
    UnitActivity unit = {name, file_path ? file_path : "",
                         restarts + text_equal(detail, "auto-restart")};
    return search->filter(&unit, search->context);
}

static int find_unit(sd_bus *bus, void *context, char **ret, Error *err)
{
    const Search *search = context;
    AUTO_BUS_ERROR sd_bus_error error = SD_BUS_ERROR_NULL;
    AUTO_REPLY sd_bus_message *reply = NULL;
    AUTO_LIST StringList blocked = {0};
    char *own_unit = NULL;
    if (search->callers && sd_pid_get_unit(0, &own_unit) >= 0)
        list_adopt(&blocked, own_unit);
    for (const char *const *caller = search->callers; caller && *caller; caller++)
        list_add(&blocked, *caller);
    add_blocked(bus, &blocked);

    const char *name, *state, *detail, *path;
    uint32_t job_id;
    int r =
        sd_bus_call_method(bus, SYSTEMD, MANAGER_PATH, MANAGER, "ListUnits", &error, &reply, "");
    if (r >= 0)
        r = sd_bus_message_enter_container(reply, 'a', "(ssssssouso)");
    while (r >= 0 && !*ret &&
           (r = sd_bus_message_read(reply, "(ssssssouso)", &name, NULL, NULL, &state, &detail, NULL,
                                    &path, &job_id, NULL, NULL)) > 0) {
        bool is_in_state = search->wants_failed ? text_equal(state, "failed")
                                                : job_id != 0 || text_equal(state, "activating");
        if (is_in_state && !list_contains(&blocked, name) &&
            passes_filter(bus, search, name, path, detail))
            *ret = xstrdup(name);
    }
    return r < 0 ? bus_failure(err, r, &error, "list the units") : 0;
}

int systemd_wait_for_units(UnitFilter *filter, void *context, const char *const *callers,
                           int64_t deadline_ms, Error *err)
{
    return wait_while_busy(find_unit, &(Search){filter, context, .callers = callers}, deadline_ms,
                           err);
}

char *systemd_find_failed(UnitFilter *filter, void *context)
{
    AUTO_BUS sd_bus *bus = NULL;
    Error no_systemd = {0};
    char *name = NULL;
    if (connect_bus(&bus, &no_systemd) == 0)
        (void)find_unit(bus, &(Search){filter, context, .wants_failed = true}, &name, &no_systemd);
    return name;
}
