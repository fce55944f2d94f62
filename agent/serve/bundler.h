/* Has the bundle uploaded, by a child, when the verdict is a failure. */
#pragma once

#include "base/supervised.h"
#include "serve/situation.h"

typedef struct Bundler {
    Supervised child;
    int64_t due_since_ms; /* 0 while none is due */
    bool has_had_its_turn;
} Bundler;

/* Whether the request for repair, which gets the node deleted, must still wait for the upload. */
bool bundler_delays_repair(const Bundler *bundler, const Situation *situation,
                           const Verdict *verdict);
/* After the verdict has been published, since the bundle holds it. Lowers *wake_ms. */
void bundler_tend(Bundler *bundler, const Situation *situation, const Verdict *verdict,
                  int64_t *wake_ms);
