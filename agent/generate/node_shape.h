/* What a pool's nodes will be, as an autoscaler must know it before one exists. */
#pragma once

#include "generate/recipe.h"

#define GPU_RESOURCE "nvidia.com/gpu"

/*
 * Each GPU resource of one node, by name, with GPU_RESOURCE at 0 if they go by other names. NULL
 * if the type has no GPU, or after a warning if that cannot be told. The caller frees it.
 */
cJSON *shape_gpus(const Recipe *recipe, const char *instance_type);
/* The least maxPods of the pool's types, or 0 if the document leaves it to the default. */
int64_t shape_max_pods(const Recipe *recipe);

typedef enum TaintRole {
    TAINT_LASTING,
    TAINT_STARTUP,    /* an agent lifts it once it runs */
    TAINT_KARPENTERS, /* Karpenter sets and lifts it by itself */
} TaintRole;
TaintRole shape_taint_role(const Taint *taint);
/* Appends those of the pool that last. */
void shape_lasting_taints(const Recipe *recipe, TaintList *ret);

/* Karpenter sets such a label itself, and it is untrue of a node that it has not launched. */
bool shape_is_karpenters_label(const char *key);

/* These report what is amiss with the pool, whoever launches it. */
void shape_check_types(const Recipe *recipe);
void shape_check_node(const Recipe *recipe);
/* For a tool that will make the node role by itself. */
void shape_check_new_role(const Recipe *recipe, const char *tool);
/* Checks the types and the node, and takes Karpenter's own marks out. */
void shape_settle(Recipe *recipe);
