/* The launch template and its group as one stack. What the document leaves out is a parameter. */
#pragma once

#include "generate/recipe.h"

/* The caller frees it. */
cJSON *cloud_formation_make(const Recipe *recipe);
