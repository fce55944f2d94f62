/* The JSON Schema of a GpuNode, for editors. */
#pragma once

#include "format/json.h"

cJSON *schema_make(void);
