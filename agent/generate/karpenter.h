/* A NodePool, its EC2NodeClass, and the NodeOverlays that count its shared GPUs. */
#pragma once

#include "generate/recipe.h"

/* YAML documents. The caller frees them. */
char *karpenter_make(Recipe *recipe, bool v1beta1);
