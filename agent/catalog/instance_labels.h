/* The labels by which a NodePool picks among the instance types with NVIDIA GPUs. */
#pragma once

#include "catalog/gpu_types.h"

#define INSTANCE_TYPE_LABEL "node.kubernetes.io/instance-type"
#define GPU_COUNT_LABEL "karpenter.k8s.aws/instance-gpu-count"
#define GPU_MAKER_LABEL "karpenter.k8s.aws/instance-gpu-manufacturer"

/*
 * Those that are known for the type, which may be any, as an object. One that Karpenter does not
 * give the type is null. The caller frees it.
 */
cJSON *instance_labels(const char *instance_type);
/* Appends the types with NVIDIA GPUs that EC2 still offers. */
void instance_labels_list_types(StringList *ret);
