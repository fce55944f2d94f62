/* pool.tags, held to EC2's rules for a tag. */
#pragma once

#include "config/merge.h"

void pool_tags_read(Merge *merge, const Field *field, const YamlNode *node);
