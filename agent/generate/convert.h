/* One GpuNode that means the same as a whole userData. */
#pragma once

#include "types/config.h"
#include "types/diagnostics.h"

/* Warns of each setting that the result cannot hold. The caller frees it. */
cJSON *convert_to_gpu_node(const Config *config, Diagnostics *diagnostics);
