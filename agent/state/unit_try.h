/* Tells a try that systemd began after a failure from one that somebody asked for. */
#pragma once

#include <stdbool.h>

/* For the unit's own process, before it starts a thread. restarts is systemd's count so far. */
void unit_try_begin(unsigned restarts);
/* Whether this process is a try that systemd began by itself. */
bool unit_try_is_automatic(void);
