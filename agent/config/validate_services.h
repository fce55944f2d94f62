/* What would stop the kubelet or containerd, and scripts that are at odds with the documents. */
#pragma once

#include "config/merge.h"

/* In a template, settings with a placeholder cannot be judged yet. */
void validate_kubelet(Merge *merge, const Config *config, bool templated);
void validate_containerd(Merge *merge, const Config *config);
void validate_scripts(Merge *merge, const Config *config);
