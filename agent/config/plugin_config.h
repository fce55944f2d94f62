/* The config of NVIDIA's device plugin, bare or as its ConfigMap, taken as gpu settings. */
#pragma once

#include "config/merge.h"

bool plugin_config_is(const YamlNode *document);
/*
 * Returns false, unless last_chance is set, for a ConfigMap with several entries of which no label
 * has picked one yet.
 */
bool plugin_config_merge(Merge *merge, const YamlNode *document, bool last_chance);
