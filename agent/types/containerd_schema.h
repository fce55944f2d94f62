/* containerd 2 split the CRI plugin's settings in two, and calls that layout schema 3. */
#pragma once

#include <string.h>

#include "format/json.h"

#define CRI_OLD_PLUGIN "io.containerd.grpc.v1.cri"
#define CRI_IMAGES_PLUGIN "io.containerd.cri.v1.images"
#define CRI_RUNTIME_PLUGIN "io.containerd.cri.v1.runtime"

/* nodeadm's test for schema 3. */
static inline bool containerd_names_new_plugins(const char *toml)
{
    return strstr(toml, CRI_IMAGES_PLUGIN) || strstr(toml, CRI_RUNTIME_PLUGIN);
}

/* Empty if toml is NULL or does not parse. The caller frees it. */
cJSON *containerd_parse(const char *toml);
/* Copies the settings that gpuboot reads to their places in schema 3, where those are empty. */
void containerd_migrate(cJSON *settings);

/* Whether pod annotations under cdi.k8s.io/ reach the nvidia runtime. Both take schema 3. */
bool containerd_passes_cdi_annotations(const cJSON *settings);
bool containerd_defaults_to_nvidia(const cJSON *settings);
