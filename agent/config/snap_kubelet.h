/* Signs in the input that it is for Ubuntu's EKS AMI, whose kubelet gpuboot cannot run. */
#pragma once

#include "config/merge.h"

/* Whether an SSM path or an AMI's name is that of Ubuntu's EKS AMI. Takes NULL. */
bool snap_kubelet_is_in_ami(const char *ami);
/* sign completes "... is for Ubuntu's EKS AMI". It is an error only where that is certain. */
void snap_kubelet_report(Merge *merge, Origin origin, const char *sign, bool is_certain);
/* Looks at the AMI that an EC2NodeClass or a launch template names. */
void snap_kubelet_check_envelope(Merge *merge, const YamlNode *document);
