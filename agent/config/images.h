/* The images to pull, unioned by name across parts. */
#pragma once

#include "config/merge.h"

/* Each is pulled in a thread of its own. */
#define IMAGE_COUNT_LIMIT 128

void images_read(Merge *merge, const Field *field, const YamlNode *node);
/* Sets in ret the policy and the timeout that the node has. owner is such as "an image". */
void images_read_policy(Merge *merge, const YamlNode *node, const char *owner, const char *policies,
                        cJSON *ret);
/* Warns of a setting that takes the pulls away from gpuboot's puller, and refuses it with podPulls.
 */
void images_check_puller(Merge *merge, const Config *config);
