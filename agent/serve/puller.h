/* The child for the pulls that outlast `init`. */
#pragma once

#include "base/supervised.h"
#include "serve/situation.h"

typedef struct Puller {
    Supervised child;
    pid_t init; /* the last one that it has heard of */
} Puller;

/* Keeps it working on the plan's images, and warns of what it finds. Lowers *wake_ms. */
void puller_tend(Puller *puller, const Situation *situation, int64_t *wake_ms);
