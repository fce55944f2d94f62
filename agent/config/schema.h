/* The JSON Schema of a GpuNode, for editors. */
#pragma once

#include "base/json.h"

cJSON *schema_make(void);
