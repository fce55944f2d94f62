#include "boot/taint_changes.h"

#include "kube/client.h"
#include "state/plan.h"

/* Returns the Node's name, or NULL if it cannot be read. */
static char *read_node_taints(TaintList *ret)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    AUTO_JSON cJSON *node = NULL;
    Error err = {0};
    if (plan_read(&config, &facts, &err) < 0)
        return NULL;
    KubeTarget target = kube_target(&config, &facts);
    if (!target.endpoint || !target.certificate_authority || !target.node_name)
        return NULL;
    AUTO(kube_client_free) KubeClient *client = kube_client_new(&target);
    if (kube_get_node(client, &node, &err) < 0)
        return NULL;
    taints_from_json(json_at(node, "spec.taints"), ret);
    return xstrdup(target.node_name);
}

int taint_changes_check(const Config *wanted, const Config *registered, Error *err)
{
    AUTO_TAINTS TaintList before = {0};
    AUTO_TAINTS TaintList after = {0};
    AUTO_TAINTS TaintList on_node = {0};
    taints_from_json(json_at(registered->document, "spec.kubelet.taints"), &before);
    taints_from_json(json_at(wanted->document, "spec.kubelet.taints"), &after);
    AUTO_FREE char *name = read_node_taints(&on_node);
    const TaintList *present = name ? &on_node : &before;

    /* Only those that have changed count: a controller may have removed a startup taint. */
    AUTO_BUFFER Buffer arguments = {0};
    for (size_t i = 0; i < before.count; i++) {
        AUTO_FREE char *text = taint_format(&before.items[i]);
        /* kubectl refuses to remove and set the same key and effect in one call. */
        if (!taints_find(&after, &before.items[i]) && taints_contain(present, &before.items[i]))
            buffer_printf(&arguments, " %s-", text);
    }
    for (size_t i = 0; i < after.count; i++) {
        AUTO_FREE char *text = taint_format(&after.items[i]);
        if (!taints_contain(&before, &after.items[i]) && !taints_contain(present, &after.items[i]))
            buffer_printf(&arguments, " %s", text);
    }
    if (arguments.size == 0)
        return 0;
    (void)error_set(err, name ? -EPERM : -EAGAIN,
                    "a node may set its own taints only as it registers");
    return error_fix(err, "run kubectl taint --overwrite node %s%s", name ? name : "NAME",
                     arguments.data);
}
