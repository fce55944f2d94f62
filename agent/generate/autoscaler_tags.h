/* The tags from which the cluster autoscaler learns what a group with no nodes would launch. */
#pragma once

#include "generate/recipe.h"

/* The labels that are known before a node exists, by key. The caller frees these two. */
cJSON *autoscaler_labels(const Recipe *recipe);
/*
 * By key. A managed node group tells its labels and taints itself, so it gets only resources. A tag
 * for the autoscaler in pool.tags is among them, and wins.
 */
cJSON *autoscaler_tags(const Recipe *recipe);
