/* A node group's tags, which eksctl puts on its stack and so on all that the stack makes. */
#pragma once

#include "generate/recipe.h"

/* Sets the pool's and the cluster autoscaler's, and reports those that a stack cannot have. */
void eksctl_tags_set(const Recipe *recipe, cJSON *group);
