/* The group that launches nodes from the template. The caller frees the results. */
#pragma once

#include "generate/recipe.h"

/*
 * These have the members that the API and CloudFormation share, named as CloudFormation names
 * them. They take over launch_template, which refers to the template.
 */
cJSON *group_auto_scaling(const Recipe *recipe, cJSON *launch_template);
cJSON *group_managed(const Recipe *recipe, cJSON *launch_template);
cJSON *group_warm_pool(const Recipe *recipe);

/* Those that EKS takes for a managed node group. Each of the others gets a warning. */
cJSON *group_managed_labels(const Recipe *recipe);
void group_managed_taints(const Recipe *recipe, TaintList *ret);

/* The input of `aws autoscaling create-auto-scaling-group`, or of `aws eks create-nodegroup`. */
cJSON *group_request(const Recipe *recipe);
/* The input of `aws autoscaling put-warm-pool`. */
cJSON *group_warm_pool_request(const Recipe *recipe);
