/* The user's own checks, unioned by name across parts. */
#pragma once

#include "config/merge.h"

void checks_read(Merge *merge, const Field *field, const YamlNode *node);
/* Once every part has been merged. It also judges gpu.health. */
void checks_validate(Merge *merge, const Config *config);
