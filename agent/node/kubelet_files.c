#include "node/kubelet_files.h"

#include "base/codec.h"
#include "base/version.h"
#include "base/words.h"
#include "format/template.h"
#include "node/image_service.h"
#include "node/kubelet_settings.h"
#include "types/paths.h"

#define DROP_IN_DIRECTORY KUBELET_CONFIG_PATH ".d"
#define KUBECONFIG_PATH "/var/lib/kubelet/kubeconfig"
#define BOOTSTRAP_KUBECONFIG_PATH "/var/lib/kubelet/bootstrap-kubeconfig"

static char *yaml_quote(const char *text)
{
    AUTO_JSON cJSON *string = cJSON_CreateString(text);
    return json_compact(string);
}

static void render_cluster_access(const Config *config, const Facts *facts, NodeFiles *files)
{
    const ClusterFacts *cluster = &facts->cluster;
    AUTO_FREE char *endpoint = yaml_quote(cluster->endpoint);
    AUTO_FREE char *program = yaml_quote(facts->gpuboot_path);
    AUTO_FREE char *name = yaml_quote(cluster->outpost ? cluster->id : config->cluster.name);
    AUTO_FREE char *region = yaml_quote(facts->region);
    const TemplateValue values[] = {
        {"endpoint", endpoint}, {"gpuboot", program}, {"cluster", name}, {"region", region}};
    node_files_add(files, NODE_FILE_TEXT,
                   cluster->outpost ? BOOTSTRAP_KUBECONFIG_PATH : KUBECONFIG_PATH,
                   template_render("templates/kubeconfig.yaml", values, ARRAY_SIZE(values)));

    Buffer authority = {0};
    (void)base64_decode(cluster->certificate_authority, strlen(cluster->certificate_authority),
                        &authority);
    node_files_add(files, NODE_FILE_TEXT, CLUSTER_CA_PATH, buffer_take(&authority));
}

static void render_credential_provider(const Facts *facts, NodeFiles *files)
{
    AUTO_JSON cJSON *settings = template_tree("templates/credential-provider.yaml");
    cJSON *hosts = json_member(json_member(settings, "providers")->child, "matchImages");
    /* The last is ECR Public's dual-stack name, which the EKS images match from 1.32 on. */
    if (!version_at_least(facts->kubelet_version, "1.32"))
        cJSON_DeleteItemFromArray(hosts, cJSON_GetArraySize(hosts) - 1);
    node_files_add_json(files, CREDENTIAL_PROVIDER_DIRECTORY "/config.json", settings);
    node_files_add(files, NODE_FILE_LINK, CREDENTIAL_PROVIDER_DIRECTORY "/gpuboot",
                   xstrdup(facts->gpuboot_path));
}

static void render_unit(const Facts *facts, NodeFiles *files)
{
    AUTO_FREE char *kubelet = unit_quote(facts->kubelet_path);
    AUTO_FREE char *iptables = facts->iptables_path ? unit_quote(facts->iptables_path) : NULL;
    AUTO_FREE char *forwarding =
        iptables ? xasprintf("ExecStartPre=%s -P FORWARD ACCEPT -w 5\n", iptables) : xstrdup("");
    const TemplateValue values[] = {{"kubelet", kubelet}, {"open_forwarding", forwarding}};
    node_files_add(files, NODE_FILE_TEXT, UNIT_DIRECTORY "/kubelet.service",
                   template_render("units/kubelet.service", values, ARRAY_SIZE(values)));
}

static void add_own_flags(const Facts *facts, const char *config_path, StringList *flags)
{
    list_printf(flags, "--config=%s", config_path);
    list_add(flags, "--kubeconfig=" KUBECONFIG_PATH);
    if (facts->cluster.outpost)
        list_add(flags, "--bootstrap-kubeconfig=" BOOTSTRAP_KUBECONFIG_PATH);
    list_add(flags, "--cloud-provider=external");
    list_printf(flags, "--hostname-override=%s", facts->node_name);
    list_printf(flags, "--node-ip=%s", facts->node_ip);
    list_add(flags, "--runtime-cgroups=/runtime.slice/containerd.service");
    list_add(flags, "--image-credential-provider-bin-dir=" CREDENTIAL_PROVIDER_DIRECTORY);
    list_add(flags,
             "--image-credential-provider-config=" CREDENTIAL_PROVIDER_DIRECTORY "/config.json");
}

/* The flag replaces the list in the config file, so it has to carry that list too. */
static void add_taints(const Config *config, const cJSON *from_file, StringList *flags)
{
    AUTO_TAINTS TaintList taints = {0};
    AUTO_TAINTS TaintList in_file = {0};
    if (config->kubelet.taints.count == 0)
        return;
    for (size_t i = 0; i < config->kubelet.taints.count; i++)
        taints_add(&taints, &config->kubelet.taints.items[i]);
    taints_from_json(from_file, &in_file);
    for (size_t i = 0; i < in_file.count; i++)
        taints_add(&taints, &in_file.items[i]);
    AUTO_FREE char *joined = taints_format(&taints);
    list_printf(flags, "--register-with-taints=%s", joined);
}

static void add_user_flags(const Config *config, const Facts *facts, const cJSON *file_taints,
                           StringList *flags)
{
    const KubeletConfig *kubelet = &config->kubelet;
    for (size_t i = 0; i < kubelet->flags.count; i++)
        list_add(flags, kubelet->flags.items[i]);
    if (config_set_by_flag(config, "maxPods"))
        list_printf(flags, "--max-pods=%lld", (long long)kubelet->max_pods);
    if (config_set_by_flag(config, "podPidsLimit"))
        list_printf(flags, "--pod-max-pids=%lld", (long long)kubelet->pod_pids_limit);

    AUTO_JSON cJSON *labels = kubelet_labels(config, facts);
    AUTO_LIST StringList pairs = {0};
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, labels)
        list_printf(&pairs, "%s=%s", label->string, label->valuestring);
    AUTO_FREE char *joined = list_join(&pairs, ",");
    if (pairs.count > 0)
        list_printf(flags, "--node-labels=%s", joined);
    add_taints(config, file_taints, flags);
}

/* Text that systemd splits back into these flags. */
static char *join_flags(const StringList *flags)
{
    AUTO_LIST StringList quoted = {0};
    for (size_t i = 0; i < flags->count; i++)
        list_adopt(&quoted, words_quote(flags->items[i]));
    return list_join(&quoted, " ");
}

static void add_file_variable(Buffer *text, const char *name, const char *value)
{
    if (!strpbrk(value, "\\\"'\n\r")) {
        buffer_printf(text, "%s=%s\n", name, value);
        return;
    }
    buffer_printf(text, "%s=\"", name);
    for (; *value; value++)
        buffer_printf(text, "%s%c", strchr("\\\"$`", *value) ? "\\" : "", *value);
    buffer_add(text, "\"\n");
}

static void render_nodeadm_layout(const Config *config, const Facts *facts, NodeFiles *files)
{
    AUTO_JSON cJSON *settings = kubelet_stock_settings();
    AUTO_JSON cJSON *machine = kubelet_machine_settings(config, facts);
    AUTO_JSON cJSON *user = kubelet_user_settings(config);
    json_merge(settings, machine);
    node_files_add_json(files, KUBELET_CONFIG_PATH, settings);

    AUTO_LIST StringList flags = {0};
    Buffer environment = {0};
    add_own_flags(facts, KUBELET_CONFIG_PATH, &flags);
    if (user->child) {
        json_set_string(user, "apiVersion", json_string(settings, "apiVersion"));
        json_set_string(user, "kind", json_string(settings, "kind"));
        node_files_add_json(files, DROP_IN_DIRECTORY "/40-nodeadm.conf", user);
        list_add(&flags, "--config-dir=" DROP_IN_DIRECTORY);
        if (!version_at_least(facts->kubelet_version, "1.30"))
            add_file_variable(&environment, "KUBELET_CONFIG_DROPIN_DIR_ALPHA", "on");
    } else {
        node_files_add(files, NODE_FILE_ABSENT, DROP_IN_DIRECTORY "/40-nodeadm.conf", NULL);
    }
    add_user_flags(config, facts, NULL, &flags);
    AUTO_FREE char *arguments = join_flags(&flags);
    add_file_variable(&environment, "NODEADM_KUBELET_ARGS", arguments);
    node_files_add(files, NODE_FILE_TEXT, "/etc/eks/kubelet/environment",
                   buffer_take(&environment));
    node_files_add(files, NODE_FILE_ABSENT_IF_OURS, KUBELET_SCRIPT_ARGS_PATH, NULL);
    node_files_add(files, NODE_FILE_ABSENT_IF_OURS, KUBELET_EXTRA_ARGS_PATH, NULL);
}

cJSON *kubelet_script_settings(const Config *config, const Facts *facts)
{
    cJSON *settings = kubelet_machine_settings(config, facts);
    AUTO_JSON cJSON *user = kubelet_user_settings(config);
    json_merge(settings, user);
    return settings;
}

static char *unit_variable(const char *name, const StringList *flags)
{
    AUTO_FREE char *arguments = join_flags(flags);
    AUTO_FREE char *entry = xasprintf("%s=%s", name, arguments);
    return unit_quote(entry);
}

/* Each value that gpuboot has set and no longer wants goes back to the stock one, if it is
 * unedited. */
static void take_back(cJSON *settings, const cJSON *last_set, const cJSON *wanted,
                      const cJSON *stock)
{
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, last_set) {
        const char *key = member->string;
        cJSON *present = json_member(settings, key);
        if (cJSON_IsObject(member) && cJSON_IsObject(present)) {
            take_back(present, member, json_member(wanted, key), json_member(stock, key));
        } else if (key && !json_member(wanted, key) && json_equal(present, member)) {
            cJSON_DeleteItemFromObjectCaseSensitive(settings, key);
            if (json_member(stock, key))
                json_set(settings, key, cJSON_Duplicate(json_member(stock, key), true));
        }
    }
}

static void render_as_bootstrap_script(const Config *config, const Facts *facts,
                                       ScriptConfig script, NodeFiles *files)
{
    AUTO_JSON cJSON *settings =
        script.present ? cJSON_Duplicate(script.present, true) : kubelet_stock_settings();
    AUTO_JSON cJSON *wanted = kubelet_script_settings(config, facts);
    AUTO_JSON cJSON *stock = kubelet_stock_settings();
    take_back(settings, script.last_set, wanted, stock);
    const cJSON *member = NULL;
    /* What gpuboot has set before, a script may have edited since. */
    cJSON_ArrayForEach (member, script.last_set) {
        if (script.present && json_equal(member, json_member(wanted, member->string)))
            cJSON_DeleteItemFromObjectCaseSensitive(wanted, member->string);
    }
    json_merge(settings, wanted);
    node_files_add_json(files, BOOTSTRAP_KUBELET_CONFIG_PATH, settings);

    AUTO_LIST StringList own = {0};
    AUTO_LIST StringList extra = {0};
    add_own_flags(facts, BOOTSTRAP_KUBELET_CONFIG_PATH, &own);
    list_add(&own, "--v=2");
    add_user_flags(config, facts, json_member(settings, "registerWithTaints"), &extra);
    AUTO_FREE char *kubelet = unit_quote(facts->kubelet_path);
    AUTO_FREE char *arguments = unit_variable("KUBELET_ARGS", &own);
    AUTO_FREE char *extra_arguments = unit_variable("KUBELET_EXTRA_ARGS", &extra);
    const TemplateValue values[] = {{"kubelet", kubelet}, {"arguments", arguments}};
    node_files_add(files, NODE_FILE_TEXT, KUBELET_SCRIPT_ARGS_PATH,
                   template_render("units/kubelet-script-args.conf", values, ARRAY_SIZE(values)));
    if (extra.count > 0)
        node_files_add(
            files, NODE_FILE_TEXT, KUBELET_EXTRA_ARGS_PATH,
            xasprintf(WRITTEN_BY_GPUBOOT ".\n[Service]\nEnvironment=%s\n", extra_arguments));
    else
        node_files_add(files, NODE_FILE_ABSENT_IF_OURS, KUBELET_EXTRA_ARGS_PATH, NULL);
}

void kubelet_render(const Config *config, const Facts *facts, ScriptConfig script, NodeFiles *files)
{
    /* First, so that a run that is cut short leaves no endpoint without its service. */
    if (config->serves_pod_pulls)
        image_service_render(facts->gpuboot_path, files);
    render_cluster_access(config, facts, files);
    render_credential_provider(facts, files);
    if (!facts->has_kubelet_unit)
        render_unit(facts, files);
    if (config->bootstrap_script.enabled)
        render_as_bootstrap_script(config, facts, script, files);
    else
        render_nodeadm_layout(config, facts, files);
}
