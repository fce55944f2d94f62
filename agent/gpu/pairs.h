/* What `gpuboot gpu-pairs` does, in one child for all the GPUs that answer. */
#pragma once

#include "format/json.h"

/*
 * Sets "pairs" in ret: for each address a row, which has for each address {closeness, overNvlink}.
 * Either is absent if NVML does not say.
 */
int pairs_read(const StringList *addresses, cJSON *ret, Error *err);
