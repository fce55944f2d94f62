#include "config/snap_kubelet.h"

#include "base/spelling.h"

bool snap_kubelet_is_in_ami(const char *ami)
{
    return ami && (strstr(ami, "/aws/service/canonical/ubuntu/eks") ||
                   text_after(ami, "ubuntu-eks/") || text_after(ami, "ubuntu-eks-pro/"));
}

void snap_kubelet_report(Merge *merge, Origin origin, const char *sign, bool is_certain)
{
    /* On a node, the machine itself shows what its kubelet is. */
    if (!merge->options->before_launch)
        return;
    diagnostics_add(
        merge->diagnostics, is_certain ? SEVERITY_ERROR : SEVERITY_WARNING, "snap-kubelet", origin,
        "use the EKS AMI of Amazon Linux 2023, or an Ubuntu AMI of your own whose "
        "kubelet is not a snap",
        "%s is for Ubuntu's EKS AMI, which gpuboot cannot boot: its kubelet is a snap", sign);
}

static const YamlNode *find_ami(const YamlNode *node)
{
    if (node->key && spelling_is_listed("ImageId ssmParameter name", node->key) &&
        snap_kubelet_is_in_ami(yaml_text(node)))
        return node;
    const YamlNode *found = NULL;
    for (size_t i = 0; i < node->count && !found; i++)
        found = find_ami(&node->items[i]);
    return found;
}

void snap_kubelet_check_envelope(Merge *merge, const YamlNode *document)
{
    /* `generate` takes its AMI from the pool, so this may be a move away from Ubuntu. */
    if (merge->options->generating)
        return;
    const YamlNode *spec = yaml_member(document, "spec");
    const YamlNode *family = yaml_member(spec, "amiFamily");
    const YamlNode *terms = yaml_member(spec, "amiSelectorTerms");
    const YamlNode *ami = find_ami(document);
    if (ami)
        snap_kubelet_report(merge, merge_origin(merge, ami), ami->text, true);
    else if (text_equal(yaml_text(family), "Ubuntu"))
        snap_kubelet_report(merge, merge_origin(merge, family), "amiFamily Ubuntu",
                            !terms || terms->count == 0);
}
