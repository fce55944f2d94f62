/* Reads what shell parts say about the node, without running them. */
#pragma once

#include "config/shell/effects.h"
#include "config/shell/fragment.h"

typedef struct ScriptOptions {
    bool lists_left_behind;     /* warns of each command whose effect a GpuNode cannot have */
    ScriptEffects *ret_effects; /* is added to, if set */
} ScriptOptions;

typedef struct ScriptFindings {
    Fragments fragments; /* in the order in which they merge */
    bool calls_bootstrap;
    bool cluster_unknown; /* a script names the cluster, but by a value known only at boot */
    Origin snap_use;      /* of a command that sets up Ubuntu's kubelet snap, or with no source */
    bool snap_use_is_certain;
} ScriptFindings;

/* parts are one source's, in the order in which they run. Adds to what ret holds. */
void scripts_read(const ScriptPart *parts, size_t count, const ScriptOptions *options,
                  ScriptFindings *ret, Diagnostics *diagnostics);
void script_findings_clear(ScriptFindings *findings);
#define AUTO_FINDINGS AUTO(script_findings_clear)
