#include "net/unit_monitor.h"

#include "base/clock.h"
#include "base/text.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define UNITS_PATH "/org/freedesktop/systemd1/unit"
#define PROPERTIES "org.freedesktop.DBus.Properties"
#define RECONNECT_PAUSE_MS (5 * SECOND_MS)

static int take_answer(sd_bus_message *reply, void *context, sd_bus_error *unused)
{
    MonitoredUnit *unit = context;
    const char *state = NULL;
    (void)unused;
    /* With no answer, as while systemd executes itself again, it is asked once more. */
    unit->is_asked = sd_bus_message_read(reply, "v", "s", &state) > 0;
    if (!unit->is_asked)
        return 0;
    unit->is_down = !text_equal(state, "active") && !text_equal(state, "reloading");
    /* Also from "deactivating" to "inactive", between which a unit removes its files. */
    unit->has_changed = true;
    return 0;
}

static int take_signal(sd_bus_message *signal, void *context, sd_bus_error *unused)
{
    (void)signal, (void)unused;
    ((MonitoredUnit *)context)->is_asked = false;
    return 0;
}

static char *path_of(const MonitoredUnit *unit)
{
    char *path = NULL;
    (void)sd_bus_path_encode(UNITS_PATH, unit->name, &path);
    return path;
}

static void connect_bus(UnitMonitor *monitor)
{
    monitor->next_try_ms = clock_now_ms() + RECONNECT_PAUSE_MS;
    if (sd_bus_open_system(&monitor->bus) < 0)
        return;
    for (MonitoredUnit *unit = monitor->units; unit < monitor->units + monitor->count; unit++) {
        AUTO_FREE char *path = path_of(unit);
        (void)sd_bus_match_signal_async(monitor->bus, NULL, SYSTEMD, path, PROPERTIES,
                                        "PropertiesChanged", take_signal, NULL, unit);
        unit->is_asked = false;
    }
    (void)sd_bus_call_method_async(monitor->bus, NULL, SYSTEMD, "/org/freedesktop/systemd1",
                                   SYSTEMD ".Manager", "Subscribe", NULL, NULL, "");
}

void unit_monitor_tend(UnitMonitor *monitor)
{
    if (!monitor->bus && clock_left_ms(monitor->next_try_ms) == 0)
        connect_bus(monitor);
    int r = 0;
    while (monitor->bus && (r = sd_bus_process(monitor->bus, NULL)) > 0)
        continue;
    if (r < 0)
        monitor->bus = sd_bus_close_unref(monitor->bus);
    for (size_t i = 0; i < monitor->count && monitor->bus; i++) {
        MonitoredUnit *unit = &monitor->units[i];
        if (unit->is_asked)
            continue;
        AUTO_FREE char *path = path_of(unit);
        unit->is_asked =
            sd_bus_call_method_async(monitor->bus, NULL, SYSTEMD, path, PROPERTIES, "Get",
                                     take_answer, unit, "ss", SYSTEMD ".Unit", "ActiveState") >= 0;
    }
}

struct pollfd unit_monitor_source(const UnitMonitor *monitor)
{
    if (!monitor->bus)
        return (struct pollfd){.fd = -1};
    return (struct pollfd){sd_bus_get_fd(monitor->bus),
                           .events = (short)(sd_bus_get_events(monitor->bus) | POLLIN)};
}

bool unit_monitor_is_stopping_us(void)
{
    AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    AUTO(sd_bus_message_unrefp) sd_bus_message *job = NULL;
    AUTO_FREE char *type = NULL;
    const char *job_path = NULL;
    uint32_t id = 0;
    return sd_bus_open_system(&bus) >= 0 &&
           sd_bus_get_property(bus, SYSTEMD, UNITS_PATH "/self", SYSTEMD ".Unit", "Job", NULL, &job,
                               "(uo)") >= 0 &&
           sd_bus_message_read(job, "(uo)", &id, &job_path) > 0 &&
           sd_bus_get_property_string(bus, SYSTEMD, job_path, SYSTEMD ".Job", "JobType", NULL,
                                      &type) >= 0 &&
           text_equal(type, "stop");
}
