/* One GpuNode that means the same as a whole userData. */
#pragma once

#include "model/config.h"
#include "model/diagnostics.h"

/* Warns of each setting that the result cannot hold. The caller frees it. */
cJSON *convert_to_gpu_node(const Config *config, Diagnostics *diagnostics);
