/* The requirements of a NodePool or a NodeOverlay. spec is the object that has the list. */
#pragma once

#include "format/json.h"

/* More than EC2 has, so that only a list of invented names is cut short. */
#define REQUIREMENTS_TYPE_LIMIT 200

/* Makes "key In values" the only requirement on the key. Blanks separate the values. */
void requirements_set(cJSON *spec, const char *key, const char *values);
void requirements_remove(cJSON *spec, const char *key);
/* Leaves exactly these instance types, and so removes each requirement that would bar one. */
void requirements_set_types(cJSON *spec, const StringList *types);
/* Whether a node with the label, or with NULL one without it, could meet them. */
bool requirements_allow(const cJSON *spec, const char *key, const char *value);
bool requirements_allow_type(const cJSON *spec, const char *instance_type);
/* Whether the NodePool may launch any type with an NVIDIA GPU. */
bool requirements_allow_gpus(const cJSON *node_pool);
/* Appends the types with NVIDIA GPUs that the NodePool may launch, unless they are in ret. */
void requirements_find_types(const cJSON *node_pool, StringList *ret);
