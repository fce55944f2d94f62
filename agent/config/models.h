/* The models to fetch, unioned by name across parts. */
#pragma once

#include "config/merge.h"

void models_read(Merge *merge, const Field *field, const YamlNode *node);
