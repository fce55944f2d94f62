/* What would stop the kubelet or containerd, and scripts that are at odds with the documents. */
#pragma once

#include "config/merge.h"

void validate_kubelet(Merge *merge, const Config *config);
void validate_containerd(Merge *merge, const Config *config);
void validate_scripts(Merge *merge, const Config *config);
