#include "boot/taint_changes.h"

#include "kube/client.h"
#include "state/plan.h"

/* Appends them as the document has them. Returns the Node's name, or NULL if it cannot be read. */
static char *read_node_taints(StringList *ret)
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
    const cJSON *taints = json_at(node, "spec.taints"), *taint = NULL;
    cJSON_ArrayForEach (taint, taints) {
        const char *key = json_string(taint, "key"), *effect = json_string(taint, "effect");
        const char *value = json_string(taint, "value");
        if (key && effect)
            list_printf(ret, "%s=%s:%s", key, value ? value : "", effect);
    }
    return xstrdup(target.node_name);
}

/* kubectl refuses to remove and set the same key and effect in one call. */
static bool is_overwritten(const char *taint, const StringList *wanted)
{
    const char *effect = strrchr(taint, ':');
    for (size_t i = 0; effect && i < wanted->count; i++) {
        if (strncmp(wanted->items[i], taint, strcspn(taint, "=") + 1) == 0 &&
            text_ends_with(wanted->items[i], effect))
            return true;
    }
    return false;
}

int taint_changes_check(const Config *wanted, const Config *registered, Error *err)
{
    AUTO_LIST StringList before = {0};
    AUTO_LIST StringList after = {0};
    AUTO_LIST StringList on_node = {0};
    json_strings(registered->document, "spec.kubelet.taints", &before);
    json_strings(wanted->document, "spec.kubelet.taints", &after);
    AUTO_FREE char *name = read_node_taints(&on_node);
    const StringList *present = name ? &on_node : &before;

    /* Only those that have changed count: a controller may have removed a startup taint. */
    AUTO_BUFFER Buffer arguments = {0};
    for (size_t i = 0; i < before.count; i++) {
        if (!is_overwritten(before.items[i], &after) && list_contains(present, before.items[i]))
            buffer_printf(&arguments, " %s-", before.items[i]);
    }
    for (size_t i = 0; i < after.count; i++) {
        if (!list_contains(&before, after.items[i]) && !list_contains(present, after.items[i]))
            buffer_printf(&arguments, " %s", after.items[i]);
    }
    if (arguments.size == 0)
        return 0;
    (void)error_set(err, name ? -EPERM : -EAGAIN,
                    "a node may set its own taints only as it registers");
    return error_fix(err, "run kubectl taint --overwrite node %s%s", name ? name : "NAME",
                     arguments.data);
}
