/* Keeps looking at the EFAs, which sysfs raises no event for. */
#pragma once

#include "gpu/efa.h"
#include "serve/situation.h"

typedef struct EfaSample {
    EfaCounters counters;
    const char *rising; /* a counter's name, or NULL */
} EfaSample;

typedef struct EfaWatch {
    Efas efas;
    EfaSample *samples; /* one for each */
    int most_seen;
    int64_t next_look_ms;
} EfaWatch;

/* Gives warnings, or with gpu.health.strict an ailment. */
void efa_watch_tend(EfaWatch *watch, Situation *situation);
