#include "node/kubelet.h"

#include "base/file.h"
#include "base/log.h"
#include "net/journal.h"
#include "net/systemd.h"
#include "node/edits.h"
#include "node/environment.h"
#include "node/host.h"
#include "node/image_service.h"
#include "node/kubelet_files.h"
#include "state/records.h"
#include "types/paths.h"

#define UNIT "kubelet.service"

static int write_as_bootstrap_script(const Config *config, const Facts *facts, NodeFiles *files,
                                     Error *err)
{
    AUTO_JSON cJSON *present = NULL;
    int r = json_read_file(BOOTSTRAP_KUBELET_CONFIG_PATH, &present, err);
    if ((r < 0 && r != -ENOENT) || (r == 0 && !cJSON_IsObject(present))) {
        (void)error_set(err, -EBADMSG, BOOTSTRAP_KUBELET_CONFIG_PATH " is not a JSON object");
        return error_fix(err, "correct the script that edits it");
    }
    AUTO_JSON cJSON *last_set = state_load(STATE_KUBELET_SETTINGS, facts->instance_id);
    AUTO_JSON cJSON *wanted = kubelet_script_settings(config, facts);
    kubelet_render(config, facts, (ScriptConfig){present, last_set}, files);
    node_files_find(files, BOOTSTRAP_KUBELET_CONFIG_PATH)->has_edits = true;
    if (edits_write_if_wanted_anew(files, STATE_KUBELET_FILES, facts->instance_id, err) < 0 ||
        image_service_settle_file(NULL, BOOTSTRAP_KUBELET_CONFIG_PATH, config->serves_pod_pulls,
                                  err) < 0)
        return error_code(err);
    return state_save(STATE_KUBELET_SETTINGS, facts->instance_id, wanted, err);
}

static int write_nodeadm_layout(const Config *config, const Facts *facts, NodeFiles *files,
                                Error *err)
{
    kubelet_render(config, facts, (ScriptConfig){0}, files);
    /* The other files hold the labels, the taints and the token, so a script's cannot stand. */
    if (edits_follow_nodeadm()) {
        edits_carry_over(node_files_find(files, KUBELET_CONFIG_PATH));
        edits_carry_over(node_files_find(files, CREDENTIAL_PROVIDER_DIRECTORY "/config.json"));
        image_service_settle_content(node_files_find(files, KUBELET_CONFIG_PATH),
                                     config->serves_pod_pulls);
    }
    return edits_write(files, err);
}

int kubelet_apply(const Config *config, const Facts *facts, bool files_only, int64_t deadline_ms,
                  Error *err)
{
    AUTO_NODE_FILES NodeFiles files = {0};
    if (facts->cluster.outpost && host_pin_endpoint(facts->cluster.endpoint, deadline_ms, err) < 0)
        return error_code(err);
    if ((config->bootstrap_script.enabled ? write_as_bootstrap_script
                                          : write_nodeadm_layout)(config, facts, &files, err) < 0)
        return error_code(err);
    bool drops_service = !config->serves_pod_pulls && image_service_is_installed();
    if (drops_service && image_service_release_kubelet(NULL, err) < 0)
        return error_code(err);
    if (files_only)
        return 0;
    if (host_prepare_for_kubelet(config, err) < 0 ||
        (config->serves_pod_pulls &&
         image_service_start(facts->gpuboot_path, deadline_ms, err) < 0))
        return error_code(err);
    environment_list_files("kubelet", &files);
    if (node_files_bring_up(&files, UNIT, deadline_ms, err) < 0)
        return error_code(err);
    return drops_service && image_service_remove(NULL, deadline_ms, err) < 0 ? error_code(err) : 0;
}

static const char *reason_for_exit(const char *line)
{
    const char *reason = strstr(line, " err=");
    if (reason && (strstr(line, "command failed") || strstr(line, "Failed to start")))
        return reason + strlen(" err=");
    return text_after(line, "Error: ") || text_after(line, "panic: ") ? line : NULL;
}

int kubelet_check_running(Error *err)
{
    UnitState state;
    if (systemd_unit_state(UNIT, &state, err) < 0)
        return error_code(err);
    AUTO_FREE char *reason = state.active ? NULL : journal_find_latest("kubelet", reason_for_exit);
    if (state.active || (!reason && !state.failed))
        return 0;
    (void)error_set(err, -ESRCH, "the kubelet has exited: %.600s", reason ? reason : "no reason");
    return error_fix(err, "correct that setting in the userData; 'journalctl -u kubelet' has more");
}
