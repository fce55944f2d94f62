/* The MIME message that a node is launched with. */
#pragma once

#include "generate/recipe.h"

/* Who adds a part of their own to it. */
typedef enum UserDataMerger {
    MERGED_BY_NOBODY,
    MERGED_BY_KARPENTER,
    MERGED_BY_NODE_GROUP,
    MERGED_BY_ANYBODY,
} UserDataMerger;

/* Reports what could not be launched. The caller frees the result. */
char *user_data_make(const Recipe *recipe, UserDataMerger merger);
