/* The document's sharing, in the terms of NVIDIA's device plugin. The caller frees the results. */
#pragma once

#include "generate/recipe.h"

/* For kubectl: the ConfigMap, and the RuntimeClass if nvidia is not the default runtime. */
char *device_plugin_manifests(const Recipe *recipe);
/* For NVIDIA's Helm chart. They name that ConfigMap. */
char *device_plugin_values(const Recipe *recipe);
