/* The kubelet's files, in nodeadm's layout or in that of bootstrap.sh. */
#pragma once

#include "node/files.h"
#include "types/config.h"
#include "types/facts.h"

#define KUBELET_SCRIPT_ARGS_PATH "/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf"
#define KUBELET_EXTRA_ARGS_PATH "/etc/systemd/system/kubelet.service.d/30-kubelet-extra-args.conf"

/* bootstrap.sh edits kubelet-config.json in place, and scripts do so before and after it. */
typedef struct ScriptConfig {
    const cJSON *present;  /* the file, or NULL if there is none */
    const cJSON *last_set; /* what gpuboot set in it last time, or NULL */
} ScriptConfig;

/* What gpuboot sets in kubelet-config.json. The caller frees it. */
cJSON *kubelet_script_settings(const Config *config, const Facts *facts);
void kubelet_render(const Config *config, const Facts *facts, ScriptConfig script,
                    NodeFiles *files);
