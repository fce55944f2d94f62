/* The part of jq that scripts edit settings with: assignments and additions of constants. */
#pragma once

#include "format/json.h"

/*
 * What jq would print for the filter, or NULL if the result depends on anything but the filter and
 * its variables. input holds only what earlier edits set. The caller frees the result.
 */
char *jq_edit(const char *filter_text, const cJSON *variables, const char *input);
