/* What the document and the options say of a NodePool. */
#pragma once

#include "generate/karpenter/draft.h"

/* The fields below `pool` that stand in a NodePool. */
#define NODE_POOL_FIELDS                                                                           \
    "instanceTypes capacityType cpuLimit expireAfter consolidation consolidateAfter"

/* Appends a whole one. */
Draft node_pool_add(const Recipe *recipe, const char *name, const char *class_name, bool v1beta1,
                    cJSON *objects);
/* Sets the fields of the pool that the draft takes. */
void node_pool_set_fields(const Draft *draft);
/* Adds the labels and taints that it lacks, which Karpenter must know before a node exists. */
void node_pool_set_marks(const Draft *draft);
