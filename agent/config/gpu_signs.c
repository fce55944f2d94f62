#include "config/gpu_signs.h"

#include "base/spelling.h"
#include "catalog/gpu_types.h"

static bool is_gpu_instance(const char *text)
{
    AUTO_FREE char *type = xasprintf("%.40s%s", text, strchr(text, '.') ? "" : ".");
    /* "p1" and "p2" are more often priorities than families. */
    return gpu_type_looks_nvidia(type) && type[1] >= '3' &&
           (gpu_type_find(type) || strlen(text) < strlen("p6e-gb200."));
}

bool gpu_sign_is(const char *text)
{
    return text && (strcasestr(text, "nvidia") || is_gpu_instance(text) ||
                    text_after(text, "karpenter.k8s.aws/instance-gpu-"));
}

const YamlNode *gpu_sign_find(const YamlNode *node)
{
    if (spelling_is_listed("NotIn DoesNotExist", yaml_text_or_empty(yaml_member(node, "operator"))))
        return NULL;
    if (gpu_sign_is(node->key) || gpu_sign_is(yaml_text(node)))
        return node;
    const YamlNode *found = NULL;
    for (size_t i = 0; i < node->count && !found; i++)
        found = gpu_sign_find(&node->items[i]);
    return found;
}
