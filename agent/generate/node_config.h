/* The part for nodeadm, which on a stock AMI runs before anything can stop it. */
#pragma once

#include "generate/recipe.h"

typedef struct Launch {
    bool on_stock_ami;
    bool may_add_cluster; /* Karpenter or EKS may add a NodeConfig with the cluster's details */
    bool script_sets_proxy;
} Launch;

/*
 * Moves what nodeadm can read out of a GpuNode, so that the two merge into what that was, and warns
 * of what nodeadm would trip over. Gives NULL if no NodeConfig is called for. The caller frees it.
 */
cJSON *node_config_split_off(const Recipe *recipe, const Launch *launch, cJSON *gpu_node);
/* Whether the variable says how AWS or a web server is reached. */
bool variable_affects_calls(const char *name);
