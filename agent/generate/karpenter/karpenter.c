#include "generate/karpenter/karpenter.h"

#include "format/yaml.h"
#include "generate/karpenter/node_class.h"
#include "generate/karpenter/node_pool.h"
#include "generate/karpenter/overlays.h"
#include "generate/node_shape.h"
#include "generate/user_data.h"

static void check_dra(const Recipe *recipe)
{
    recipe_warning(
        recipe, "gpu.devicePlugin", "dra-scaling",
        "set settings.enableDRA=true in Karpenter 1.15 or later, and give these pods claims",
        "Karpenter launches nodes for claims only as an alpha feature, and a node that it launches "
        "for a plain nvidia.com/gpu limit never has that resource");
    if (recipe->config.gpu.mig.profiles.count > 0)
        recipe_warning(
            recipe, "gpu.mig.profile", "dra-scaling",
            "give the NodePool a fixed spec.replicas, or leave gpu.devicePlugin out",
            "Karpenter plans claims by whole GPUs, so it launches no node for a MIG device");
}

void karpenter_check(const Recipe *recipe)
{
    if (offerer_uses_dra(recipe->config.gpu.offerer))
        check_dra(recipe);
    if (recipe->config.report.resource)
        recipe_warning(recipe, "report.cloudFormation.resource", "no-effect", "remove it",
                       "Karpenter's nodes are in no stack, so none waits for their signals");
    if (recipe->config.report.hook_name)
        recipe_warning(recipe, "report.lifecycleHook.name", "no-effect", "remove it",
                       "Karpenter's nodes are in no Auto Scaling group, so they have no hook");
}

void karpenter_format(const cJSON *objects, Buffer *text)
{
    const cJSON *object = NULL;
    cJSON_ArrayForEach (object, objects) {
        AUTO_FREE char *document = yaml_format(object);
        buffer_printf(text, "%s%s%s", text->size ? "---\n" : "",
                      text_equal(json_string(object, "kind"), "NodeOverlay") ? OVERLAY_COMMENT : "",
                      document);
    }
}

cJSON *karpenter_objects(Recipe *recipe, bool v1beta1, bool with_overlays)
{
    const PoolConfig *pool = &recipe->config.pool;
    shape_settle(recipe);
    karpenter_check(recipe);
    cJSON *objects = cJSON_CreateArray();
    Draft node_pool = node_pool_add(recipe, pool->name, pool->name, v1beta1, objects);
    Draft node_class =
        draft_new(recipe, v1beta1 ? "karpenter.k8s.aws/v1beta1" : "karpenter.k8s.aws/v1",
                  "EC2NodeClass", pool->name, objects);
    node_class_set_fields(&node_class);
    AUTO_FREE char *user_data = user_data_make(recipe, MERGED_BY_KARPENTER);
    json_set_string(json_member(node_class.object, "spec"), "userData", user_data);
    if (with_overlays)
        overlays_add(&node_pool, &pool->instance_types, objects);
    return objects;
}

char *karpenter_make(Recipe *recipe, bool v1beta1)
{
    AUTO_JSON cJSON *objects = karpenter_objects(recipe, v1beta1, true);
    Buffer text = {0};
    karpenter_format(objects, &text);
    return buffer_take(&text);
}
