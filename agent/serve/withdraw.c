#include "serve/withdraw.h"

#include "base/file.h"
#include "base/log.h"
#include "kube/client.h"
#include "kube/node_patch.h"
#include "node/environment.h"
#include "state/plan.h"

static int patch_node(const Config *config, const KubeTarget *target, Error *err)
{
    AUTO(kube_client_free) KubeClient *client = kube_client_new(target);
    AUTO_JSON cJSON *node = NULL;
    AUTO_JSON cJSON *patched = NULL;
    if (kube_get_node(client, &node, err) < 0)
        return err->code == -ENOENT ? 0 : error_code(err);
    /* NVIDIA's plugin is scheduled by the labels that `external` sets. */
    bool keeps_all = !config->gpu.enabled || !offerer_is_gpuboot(config->gpu.offerer);
    AUTO_JSON cJSON *patch = node_patch_withdraw(node, keeps_all, config->kubelet.labels);
    return kube_patch_node(client, patch, &patched, err);
}

void withdraw_from_node(void)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    Error err = {0};
    if (plan_read(&config, &facts, &err) < 0)
        return;
    if (config.report.metrics_file)
        (void)file_remove(config.report.metrics_file, &err);
    environment_export(&config);
    const KubeTarget target = kube_target(&config, &facts);
    if (target.endpoint && target.certificate_authority && target.node_name &&
        patch_node(&config, &target, &err) < 0)
        log_warning("the Node keeps gpuboot's condition and labels: %s; run 'kubectl label node %s "
                    "nvidia.com/gpu.deploy.device-plugin-', or NVIDIA's plugin stays away",
                    err.message, target.node_name);
}
