/* Changes the values in a YAML text, and leaves its order, comments and layout as they are. */
#pragma once

#include "format/yaml.h"

/*
 * documents is what yaml_read made of text. wanted has the new value of each, with null for one
 * that is to go. A document that cannot be changed in place, as when an alias shares the changed
 * value, is written anew, and its line is added to the array ret_rewritten. The caller frees it.
 */
char *yaml_rewrite(const char *text, const YamlNode *documents, const cJSON *wanted,
                   cJSON *ret_rewritten);
