/* A new NodePool, its EC2NodeClass and its NodeOverlays, from a userData. */
#pragma once

#include "generate/recipe.h"

/* An array, in that order. The caller frees it. */
cJSON *karpenter_objects(Recipe *recipe, bool v1beta1, bool with_overlays);
/* As YAML documents. The caller frees it. */
char *karpenter_make(Recipe *recipe, bool v1beta1);
/* Warns of what the document asks for that no node of Karpenter's can do. */
void karpenter_check(const Recipe *recipe);
/* Appends each object as a YAML document. */
void karpenter_format(const cJSON *objects, Buffer *text);
