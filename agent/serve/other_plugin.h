/* Another's device plugin or DRA driver: yielding to one, and waiting for its GPUs. */
#pragma once

#include "base/supervised.h"
#include "offer/outlets.h"
#include "serve/situation.h"

#define AWAITS_PLUGIN_CODE "no-device-plugin"

typedef struct OtherPlugin {
    Offerer yielded_to; /* gpuboot's own until then */
    bool must_prepare;
    Supervised preparer; /* `gpuboot yield` */
    bool lists_gpus;
    int64_t next_look_ms;
} OtherPlugin;

/* Returns who offers the GPUs. If that is another, its absence is an ailment. Lowers *wake_ms. */
Offerer other_plugin_tend(OtherPlugin *other, Outlets *outlets, Situation *situation,
                          int64_t *wake_ms);
