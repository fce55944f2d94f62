/* The kubelet's settings that Karpenter would overwrite, or needs to know how much fits on a node.
 */
#pragma once

#include "generate/karpenter/draft.h"

/* Adds those of the document that the object at path lacks. */
void karpenter_kubelet_fill(const Draft *draft, const char *path);
