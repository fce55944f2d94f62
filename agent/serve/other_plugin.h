/* A device plugin that is not gpuboot's: yielding to one, and waiting for its GPUs. */
#pragma once

#include "base/supervised.h"
#include "offer/plugins.h"
#include "serve/situation.h"

#define AWAITS_PLUGIN_CODE "no-device-plugin"

typedef struct OtherPlugin {
    bool has_yielded;
    bool must_prepare;
    Supervised preparer; /* `gpuboot yield` */
    bool lists_gpus;
    int64_t next_look_ms;
} OtherPlugin;

/*
 * Returns whether the built-in plugin is the one that offers this node's GPUs. If not, the other's
 * absence is an ailment. Lowers *wake_ms.
 */
bool other_plugin_tend(OtherPlugin *other, Plugins *plugins, Situation *situation,
                       int64_t *wake_ms);
