/* A child that is started again, after a pause that grows, until it exits with 0. Nothing blocks.
 */
#pragma once

#include <poll.h>

#include "base/process.h"
#include "base/retry.h"

typedef struct Supervised {
    const char *name;
    int64_t silence_limit_ms; /* if set, it works only while it prints a line this often */

    StringList argv; /* empty while it is not wanted */
    char *purpose;
    Child child;
    bool is_killed;
    bool has_printed; /* since it started */
    bool has_succeeded;
    Buffer unread;
    Retry pauses;
    int64_t started_ms;
    int64_t next_ms;       /* while it runs, when its silence ends it; else when to start it */
    int64_t down_since_ms; /* 0 while it works, has succeeded or is not wanted */
} Supervised;

/* Another purpose than the last one starts the child afresh. A NULL argv ends it. */
void supervised_want(Supervised *supervised, const char *const argv[], const char *purpose);
/* Appends the whole lines that it has printed. Call it on any news, and at *wake_ms. */
void supervised_tend(Supervised *supervised, StringList *ret_lines, int64_t *wake_ms);
/* Readable when there is news. */
#define SUPERVISED_SOURCE_COUNT 2
void supervised_sources(const Supervised *supervised, struct pollfd ret[SUPERVISED_SOURCE_COUNT]);
/* Whether it has been wanted, and has not worked, for that long. Lowers *wake_ms. */
bool supervised_is_down_for(const Supervised *supervised, int64_t limit_ms, int64_t *wake_ms);
