/* A launch template, and the Auto Scaling group or managed node group that uses it. */
#pragma once

#include "generate/recipe.h"

#define DEFAULT_HOOK_NAME "gpuboot"

/* Reports what no group can launch, whichever tool makes it. */
void launch_template_settle_pool(Recipe *recipe);
/* Also gives the document the lifecycle hook that a warm pool needs. */
void launch_template_settle(Recipe *recipe);
/* NULL if the group needs no hook. */
const char *launch_template_hook(const Recipe *recipe);
/* "CLUSTER-POOL". The caller frees it. */
char *launch_template_name(const Recipe *recipe);
/* The SSM parameter with the AMI's id, or NULL if it goes by none, or that cannot be told. */
char *launch_template_ami_parameter(const Recipe *recipe);
/* Whether a managed node group picks the AMI, and so adds its own part to the userData. */
bool launch_template_leaves_ami_to_eks(const Recipe *recipe);
/* Whether the template must name security groups, and the pool names none. */
bool launch_template_lacks_security_groups(const Recipe *recipe);
/* Puts a copy of groups into each network interface of data, or into data if it lists none. */
void launch_template_set_security_groups(cJSON *data, const cJSON *groups);

/* LaunchTemplateData as far as the document gives it, without the userData. */
cJSON *launch_template_settings(const Recipe *recipe);
/* The same with the userData, as text. */
cJSON *launch_template_data(const Recipe *recipe);
/* The input of `aws ec2 create-launch-template`. */
cJSON *launch_template_request(const Recipe *recipe);
