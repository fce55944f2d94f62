/* What has become of an object, in words. */
#pragma once

#include "format/json.h"

/* Appends a line for each difference. before is NULL for a new object, after for one that is gone.
 */
void changes_describe(const cJSON *before, const cJSON *after, StringList *ret);
