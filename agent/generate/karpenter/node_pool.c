#include "generate/karpenter/node_pool.h"

#include "generate/karpenter/kubelet.h"
#include "generate/karpenter/requirements.h"
#include "generate/node_shape.h"

#define NODE "spec.template.spec"
#define LABELS "spec.template.metadata.labels"
#define NODE_POOL_LABEL_LIMIT 100

static void set_labels(const Draft *draft)
{
    const Recipe *recipe = draft->recipe;
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, recipe->config.kubelet.labels) {
        AUTO_FREE char *path = xasprintf("kubelet.labels.%s", label->string);
        if (shape_is_karpenters_label(label->string))
            continue;
        if (text_equal(label->string, "kubernetes.io/hostname"))
            recipe_warning(recipe, path, "left-out", "remove it, since the kubelet sets it",
                           "a NodePool cannot have the label %s", label->string);
        else if (!cJSON_IsString(label))
            recipe_warning(recipe, path, "left-out",
                           "if pods select by it, write its value, or use a label of Karpenter's",
                           "only the node knows the label %s, so Karpenter launches none for a "
                           "pod that asks for it",
                           label->string);
        else
            draft_fill(draft, LABELS, label->string, label);
    }
    if (cJSON_GetArraySize(json_at(draft->object, LABELS)) > NODE_POOL_LABEL_LIMIT)
        recipe_error(recipe, "kubelet.labels", "limit", "set the rest from the cluster",
                     "a NodePool has at most %d labels", NODE_POOL_LABEL_LIMIT);
}

static const cJSON *find_taint(const cJSON *taints, const Taint *taint)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, taints) {
        if (text_equal(json_string(entry, "key"), taint->key) &&
            text_equal(json_string(entry, "effect"), taint->effect))
            break;
    }
    return entry;
}

static void set_taint(const Draft *draft, const Taint *taint, cJSON *node)
{
    const cJSON *present = find_taint(json_member(node, "taints"), taint);
    if (!present)
        present = find_taint(json_member(node, "startupTaints"), taint);
    if (!present) {
        cJSON *entry = json_append_object(
            node, shape_taint_role(taint) == TAINT_STARTUP ? "startupTaints" : "taints");
        json_set_string(entry, "key", taint->key);
        json_set_string(entry, "value", *taint->value ? taint->value : NULL);
        json_set_string(entry, "effect", taint->effect);
        return;
    }
    const char *value = json_string(present, "value");
    if (!text_equal(value ? value : "", taint->value))
        draft_warning(draft, "conflict", "make the two agree, or remove one",
                      "the NodePool %s keeps its value of the taint %s, where the GpuNode has '%s'",
                      draft_name(draft), taint->key, taint->value);
}

void node_pool_set_marks(const Draft *draft)
{
    const TaintList *taints = &draft->recipe->config.kubelet.taints;
    set_labels(draft);
    for (size_t i = 0; i < taints->count; i++) {
        if (shape_taint_role(&taints->items[i]) != TAINT_KARPENTERS)
            set_taint(draft, &taints->items[i], json_ensure_object(draft->object, NODE));
    }
    if (draft_is_v1beta1(draft))
        karpenter_kubelet_fill(draft, NODE ".kubelet");
}

static void set_disruption(const Draft *draft)
{
    const Recipe *recipe = draft->recipe;
    const PoolConfig *pool = &recipe->config.pool;
    bool v1beta1 = draft_is_v1beta1(draft);
    const char *underused = v1beta1 ? "WhenUnderutilized" : "WhenEmptyOrUnderutilized";
    cJSON *disruption = json_ensure_object(draft->object, "spec.disruption");
    if (draft_takes(draft, "consolidation"))
        json_set_string(disruption, "consolidationPolicy",
                        pool->consolidates_underused ? underused : "WhenEmpty");

    /* v1 demands a delay. v1beta1 demands one for WhenEmpty, and else takes only Never. */
    if (draft_takes(draft, "consolidateAfter"))
        json_set_string(disruption, "consolidateAfter", pool->consolidate_after);
    else if (!json_string(disruption, "consolidateAfter"))
        json_set_string(disruption, "consolidateAfter", "0s");
    if (!v1beta1 || text_equal(json_string(disruption, "consolidationPolicy"), "WhenEmpty") ||
        text_equal(json_string(disruption, "consolidateAfter"), "Never"))
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(disruption, "consolidateAfter");
    if (json_at(recipe->config.document, "spec.pool.consolidateAfter"))
        recipe_warning(recipe, "pool.consolidateAfter", "no-effect",
                       "use WhenEmpty, or move to Karpenter 1",
                       "v1beta1 consolidates an underused node without any delay");
}

static void set_capacity_type(const Draft *draft, cJSON *node)
{
    static const char *const values[] = {
        [CAPACITY_ON_DEMAND] = "on-demand", [CAPACITY_SPOT] = "spot",
        [CAPACITY_ANY] = "spot on-demand",  [CAPACITY_RESERVED] = "reserved",
        [CAPACITY_BLOCK] = "reserved",
    };
    const char *kind_label = "karpenter.k8s.aws/capacity-reservation-type";
    CapacityType type = draft->recipe->config.pool.capacity_type;
    requirements_set(node, "karpenter.sh/capacity-type", values[type]);
    if (type == CAPACITY_BLOCK)
        requirements_set(node, kind_label, "capacity-block");
    else if (!requirements_allow(node, kind_label, type == CAPACITY_RESERVED ? "default" : NULL))
        requirements_remove(node, kind_label);
}

void node_pool_set_fields(const Draft *draft)
{
    const PoolConfig *pool = &draft->recipe->config.pool;
    if (draft_takes(draft, "instanceTypes"))
        requirements_set_types(json_ensure_object(draft->object, NODE), &pool->instance_types);
    if (draft_takes(draft, "capacityType"))
        set_capacity_type(draft, json_ensure_object(draft->object, NODE));
    if (draft_takes(draft, "cpuLimit") && json_at(draft->object, "spec.replicas"))
        recipe_error(
            draft->recipe, "pool.cpuLimit", "conflict", "leave it out, and set limits.nodes",
            "the NodePool %s has a fixed number of replicas, so it takes no limit on vCPUs",
            draft_name(draft));
    else if (draft_takes(draft, "cpuLimit"))
        json_set_int(json_ensure_object(draft->object, "spec.limits"), "cpu", pool->cpu_limit);
    if (draft_takes(draft, "consolidation") || draft_takes(draft, "consolidateAfter"))
        set_disruption(draft);
    if (draft_takes(draft, "expireAfter"))
        json_set_string(
            json_ensure_object(draft->object, draft_is_v1beta1(draft) ? "spec.disruption" : NODE),
            "expireAfter", pool->expire_after);
}

Draft node_pool_add(const Recipe *recipe, const char *name, const char *class_name, bool v1beta1,
                    cJSON *objects)
{
    Draft draft = draft_new(recipe, v1beta1 ? "karpenter.sh/v1beta1" : "karpenter.sh/v1",
                            "NodePool", name, objects);
    set_labels(&draft);
    cJSON *reference = json_ensure_object(draft.object, NODE ".nodeClassRef");
    json_set_string(reference, v1beta1 ? "apiVersion" : "group",
                    v1beta1 ? "karpenter.k8s.aws/v1beta1" : "karpenter.k8s.aws");
    json_set_string(reference, "kind", "EC2NodeClass");
    json_set_string(reference, "name", class_name);
    node_pool_set_fields(&draft);
    node_pool_set_marks(&draft);
    return draft;
}
