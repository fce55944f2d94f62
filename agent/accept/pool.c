#include "accept/pool.h"

#include <sys/random.h>

#include "base/codec.h"
#include "base/process.h"
#include "base/words.h"
#include "generate/karpenter/karpenter.h"
#include "generate/node_shape.h"

#define KINDS "namespaces,nodepools.karpenter.sh,ec2nodeclasses.karpenter.k8s.aws"

void trial_pool_override(Trial *trial, cJSON *overrides)
{
    uint8_t chance[4] = {0};
    char suffix[2 * sizeof(chance) + 1];
    if (getentropy(chance, sizeof(chance)) < 0)
        abort();
    hex_encode(chance, sizeof(chance), suffix);
    trial->name = xasprintf("gpuboot-accept-%s", suffix);

    cJSON *spec = json_ensure_object(overrides, "accept"),
          *kubelet = json_ensure_object(spec, "kubelet");
    json_set_string(json_ensure_object(spec, "pool"), "name", trial->name);
    /* A bad node then joins, and says why where kubectl can read it. */
    cJSON_AddFalseToObject(json_ensure_object(spec, "gpu"), "blockJoin");
    json_set_int(kubelet, "podPidsLimit", TRIAL_PID_LIMIT);
    cJSON *taint = json_append_object(kubelet, "taints");
    json_set_string(taint, "key", TRIAL_LABEL);
    json_set_string(taint, "value", trial->name);
    json_set_string(taint, "effect", "NoSchedule");
    cJSON *image = json_append_object(json_ensure_object(overrides, "--image"), "images");
    json_set_string(image, "name", trial->image);
    json_set_string(image, "policy", "require");
}

static void choose_resource(Trial *trial)
{
    const Recipe *recipe = trial->recipe;
    const char *type = recipe->config.pool.instance_types.items[0];
    AUTO_JSON cJSON *gpus = shape_gpus(recipe, type);
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, gpus) {
        if (each->valueint > 0)
            text_default(&trial->resource, each->string);
    }
    if (recipe->config.gpu.offerer != OFFERER_PLUGIN)
        recipe_error(recipe, "gpu.devicePlugin", "not-supported",
                     "leave gpu.devicePlugin out for this run",
                     "accept tests only gpuboot's own device plugin");
    else if (!trial->resource)
        recipe_error(recipe, "pool.instanceTypes", "not-supported",
                     "give an --instance-type such as g4dn.xlarge", "gpuboot knows of no GPU on %s",
                     type);
}

cJSON *trial_pool_make(Trial *trial)
{
    cJSON *list = cJSON_Parse("{\"apiVersion\":\"v1\",\"kind\":\"List\"}"), *each = NULL;
    /* The first pod asks for no GPU, so Karpenter needs no overlay to launch for it. */
    cJSON *objects = karpenter_objects(trial->recipe, false, false);
    json_set(list, "items", objects);
    json_set_string(json_ensure_object(objects->child, "spec.limits"), "nodes", "1");
    cJSON *space = json_append_object(list, "items");
    json_set_string(space, "apiVersion", "v1");
    json_set_string(space, "kind", "Namespace");
    json_set_string(json_ensure_object(space, "metadata"), "name", trial->name);
    cJSON_ArrayForEach (each, objects)
        json_set_string(json_ensure_object(each, "metadata.labels"), TRIAL_LABEL, trial->name);
    choose_resource(trial);
    return list;
}

void trial_pool_describe(const Trial *trial, const cJSON *objects, FILE *stream)
{
    const PoolConfig *pool = &trial->recipe->config.pool;
    const cJSON *class = json_member(cJSON_GetArrayItem(json_member(objects, "items"), 1), "spec");
    const char *capacity = json_string(trial->recipe->config.document, "spec.pool.capacityType");
    const char *role = json_string(class, "role");
    AUTO_FREE char *types = list_join(&pool->instance_types, " or ");
    AUTO_FREE char *ami = json_compact(json_member(class, "amiSelectorTerms"));
    fprintf(
        stream,
        "This launches one EC2 instance, which you pay for until the run has removed it.\n\n"
        "  Cluster   %s, by kubectl's context %s\n"
        "  Instance  %s, %s, as %s\n"
        "  AMI       %s\n"
        "  Objects   a NodePool, an EC2NodeClass and a namespace, each named %s\n"
        "  Pods      %s\n\n"
        "The node has your document, with a taint that keeps other pods off it, that image, a\n"
        "podPidsLimit of %d, and blockJoin: false, so that a bad node can say what is wrong.\n\n",
        trial->recipe->config.cluster.name, trial->context, types,
        capacity ? capacity : "on-demand", role ? role : json_string(class, "instanceProfile"), ami,
        trial->name, trial->image, TRIAL_PID_LIMIT);
}

int trial_pool_remove(const Trial *trial, Error *err)
{
    AUTO_FREE char *selector = xasprintf("--selector=" TRIAL_LABEL "=%s", trial->name);
    return trial_kubectl(trial, ARGV("delete", KINDS, selector), NULL, NULL, err);
}

char *trial_pool_removal(const Trial *trial)
{
    AUTO_FREE char *context = words_quote_for_shell(trial->context);
    return xasprintf("kubectl delete " KINDS " --selector=" TRIAL_LABEL "=%s --context=%s",
                     trial->name, context);
}
