/* What scripts do to the machine that is right or wrong only beside the merged documents. */
#pragma once

#include "types/diagnostics.h"

typedef enum EffectKind {
    EFFECT_WRITE,    /* a command may make or change this path */
    EFFECT_SWAP_ON,  /* path is the device, the file, or what lists them */
    EFFECT_SWAP_OFF, /* path is empty for all */
} EffectKind;

typedef struct Effect {
    EffectKind kind;
    char *path;
    Origin origin;
    bool before_disks; /* it comes before gpuboot can have mounted the local disks */
} Effect;

typedef struct ScriptEffects {
    Effect *items; /* in the order in which they happen */
    size_t count;
    StringList editing_scripts; /* those that may edit the node's files in ways not followed */
} ScriptEffects;

/* Whether an edit that was not followed may have set the setting of that name. */
bool script_effects_may_set(const ScriptEffects *effects, const char *name);
void script_effects_clear(ScriptEffects *effects);
