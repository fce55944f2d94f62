/* The faults that the GPUs have had since their checks, from a child that watches them. */
#pragma once

#include "base/supervised.h"
#include "serve/situation.h"

typedef struct Health {
    Supervised watcher;
    cJSON *faults; /* see state/gpu_faults.h */
    bool is_unsaved;
    cJSON *unheard; /* the same form: GPUs whose events cannot be had just now */
} Health;

/* unwatched_since_ms is the last `serve`'s, so that a restart does not pass for a recovery. */
void health_open(Health *ret, int64_t unwatched_since_ms);
/* Keeps the child running, and adds the faults to the situation. Lowers *wake_ms. */
void health_tend(Health *health, Situation *situation, int64_t *wake_ms);
