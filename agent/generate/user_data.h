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

/* The message's parts in order, each with its type. Reports what could not be launched. */
void user_data_parts(const Recipe *recipe, UserDataMerger merger, Parts *ret);
/* Those parts as one message, which the caller frees. */
char *user_data_make(const Recipe *recipe, UserDataMerger merger);
