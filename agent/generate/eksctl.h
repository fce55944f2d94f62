/* A ClusterConfig with one node group, for `eksctl create nodegroup`. */
#pragma once

#include "generate/recipe.h"

/* Reports each setting that eksctl cannot express. The caller frees the result. */
char *eksctl_make(Recipe *recipe);
