/* The objects that a cluster needs once, however many pools it has. The caller frees the results.
 */
#pragma once

#include "generate/recipe.h"

/* All of them, for kubectl. NULL after an error in the recipe's diagnostics. */
char *cluster_manifests(const Recipe *recipe);
/* The RuntimeClass by which a pod asks for NVIDIA's runtime. */
char *cluster_runtime_class(void);
