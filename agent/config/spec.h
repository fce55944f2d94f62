/* Merges one document's spec, field by field, by nodeadm's rules. */
#pragma once

#include "config/merge.h"

void spec_merge(Merge *merge, const YamlNode *spec);
/* The same for settings that were not written as a document. All get this origin. */
void spec_merge_json(Merge *merge, const cJSON *spec, Origin origin);
/* Completes the spec after the last merge. From then on it may be changed directly. */
void spec_finish(Merge *merge);
