/* Follows whether some units are active, by systemd's signals. Nothing waits for an answer. */
#pragma once

#include <poll.h>
#include <systemd/sd-bus.h>

#include "base/error.h"

typedef struct MonitoredUnit {
    const char *name;
    bool is_down; /* false until systemd has answered */
    bool is_asked;
    bool has_changed; /* for the caller to reset */
} MonitoredUnit;

typedef struct UnitMonitor {
    MonitoredUnit *units;
    size_t count;
    sd_bus *bus;
    int64_t next_try_ms;
} UnitMonitor;

/* Takes the news, and connects again if it has to. */
void unit_monitor_tend(UnitMonitor *monitor);
struct pollfd unit_monitor_source(const UnitMonitor *monitor);
/* Whether systemd is stopping this process's unit, and not in order to start it again. */
bool unit_monitor_is_stopping_us(void);
