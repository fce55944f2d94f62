/* Signs in the input that its nodes have GPUs, for a document that does not say so. */
#pragma once

#include "format/yaml.h"

/* Whether the text names NVIDIA, or is the type or family of a GPU instance. Takes NULL. */
bool gpu_sign_is(const char *text);
/* The first key or value that is such a sign, or NULL. What a selector rules out is none. */
const YamlNode *gpu_sign_find(const YamlNode *node);
