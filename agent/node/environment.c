#include "node/environment.h"

#include "net/proxies.h"
#include "net/systemd.h"
#include "net/unit_environment.h"
#include "node/edits.h"
#include "types/paths.h"

#define DEFAULT_PATH "/etc/systemd/system.conf.d/environment.conf"
#define RESOLVED_PATH "/run/systemd/resolved.conf.d/40-eks.conf"
#define RESOLVED_UNIT "systemd-resolved.service"

static char *path_for(const char *service)
{
    return text_equal(service, "default")
               ? xstrdup(DEFAULT_PATH)
               : xasprintf(UNIT_DIRECTORY "/%s.service.d/environment.conf", service);
}

static void render_variables(const cJSON *service, NodeFiles *files)
{
    bool is_default = text_equal(service->string, "default");
    AUTO_LIST StringList names = {0};
    const cJSON *variable = NULL;
    cJSON_ArrayForEach (variable, service)
        list_add(&names, variable->string);
    list_sort(&names);

    Buffer text = {0};
    buffer_add(&text, is_default ? "[Manager]\n" : "[Service]\n");
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *entry =
            xasprintf("%s=%s", names.items[i], json_member(service, names.items[i])->valuestring);
        AUTO_FREE char *quoted = unit_quote(entry);
        buffer_printf(&text, "%sEnvironment=%s\n", is_default ? "Default" : "", quoted);
    }
    AUTO_FREE char *path = path_for(service->string);
    node_files_add(files, NODE_FILE_TEXT, path, buffer_take(&text));
}

static void render_resolved(const InstanceConfig *instance, NodeFiles *files)
{
    if (instance->nameservers.count + instance->domains.count == 0)
        return;
    AUTO_FREE char *servers = list_join(&instance->nameservers, " ");
    AUTO_FREE char *domains = list_join(&instance->domains, " ");
    Buffer text = {0};
    buffer_add(&text, "[Resolve]\n");
    if (*servers)
        buffer_printf(&text, "DNS=%s\n", servers);
    if (*domains)
        buffer_printf(&text, "Domains=%s\n", domains);
    node_files_add(files, NODE_FILE_TEXT, RESOLVED_PATH, buffer_take(&text));
}

static void render_services(const Config *config, NodeFiles *files)
{
    const cJSON *service = NULL;
    cJSON_ArrayForEach (service, config->instance.environment)
        render_variables(service, files);
}

void environment_render(const Config *config, NodeFiles *files)
{
    render_services(config, files);
    render_resolved(&config->instance, files);
}

void environment_list_files(const char *service, NodeFiles *files)
{
    AUTO_FREE char *own = path_for(service);
    node_files_add(files, NODE_FILE_TEXT, DEFAULT_PATH, NULL)->kept = true;
    node_files_add(files, NODE_FILE_TEXT, own, NULL)->kept = true;
}

static void export_all(const cJSON *variables)
{
    const cJSON *variable = NULL;
    cJSON_ArrayForEach (variable, variables)
        setenv(variable->string, variable->valuestring, 1);
}

static bool names_a_proxy(const Proxies *proxies)
{
    return proxies->http || proxies->https;
}

static void fill_from_service(Proxies *proxies, const Config *config, const char *service)
{
    AUTO_FREE char *unit = xasprintf("%s.service", service);
    AUTO_JSON cJSON *variables = unit_environment(unit);
    /* On a first boot the document's drop-ins are not written yet. */
    proxies_fill(proxies, json_member(config->instance.environment, service));
    proxies_fill(proxies, variables);
}

/*
 * gpuboot makes the calls that nodeadm and the kubelet's helpers make on other nodes, so a proxy
 * that is set up for those is meant for it. containerd's is for pulls, which take it themselves.
 */
static void find_the_machines_proxies(Proxies *proxies, const Config *config)
{
    static const char *const services[] = {"gpuboot", "nodeadm-config", "nodeadm-run", "kubelet"};
    AUTO_JSON cJSON *shared = cJSON_CreateObject();
    unit_environment_add_file(shared, "/etc/environment");
    proxies_fill(proxies, shared);
    for (size_t i = 0; i < ARRAY_SIZE(services) && !names_a_proxy(proxies); i++) {
        AUTO_PROXIES Proxies found = {0};
        fill_from_service(&found, config, services[i]);
        if (!names_a_proxy(&found))
            continue;
        text_default(&found.exceptions, proxies->exceptions);
        proxies_clear(proxies);
        *proxies = found;
        found = (Proxies){0};
    }
}

void environment_export(const Config *config)
{
    const cJSON *variables = json_member(config->instance.environment, "default");
    AUTO_PROXIES Proxies proxies = {0};
    proxies_fill(&proxies, variables);
    proxies_fill_from_process(&proxies);
    if (!names_a_proxy(&proxies))
        find_the_machines_proxies(&proxies, config);
    export_all(variables);
    proxies_export(&proxies);
}

void environment_take_anew(const char *unit)
{
    AUTO_JSON cJSON *variables = unit_environment(unit);
    AUTO_PROXIES Proxies proxies = {0};
    proxies_fill(&proxies, variables);
    export_all(variables);
    proxies_export(&proxies);
}

int environment_apply(const Config *config, bool files_only, int64_t deadline_ms, Error *err)
{
    AUTO_NODE_FILES NodeFiles variables = {0};
    AUTO_NODE_FILES NodeFiles resolved = {0};
    render_services(config, &variables);
    render_resolved(&config->instance, &resolved);
    int changed = edits_write(&variables, err);
    if (changed < 0 || edits_write(&resolved, err) < 0)
        return error_code(err);
    if (files_only)
        return 0;
    if (changed > 0 && systemd_reload(deadline_ms, err) < 0)
        return error_code(err);
    if (resolved.count > 0 && node_files_bring_up(&resolved, RESOLVED_UNIT, deadline_ms, err) < 0)
        return error_fix(err, "instance.network needs an image that runs systemd-resolved");
    return 0;
}

int environment_take_back(const cJSON *earlier_spec, const Config *config, int64_t deadline_ms,
                          Error *err)
{
    const InstanceConfig *instance = &config->instance;
    AUTO_NODE_FILES NodeFiles variables = {0};
    const cJSON *earlier = json_at(earlier_spec, "instance.environment"), *service = NULL;
    earlier = cJSON_IsObject(earlier) ? earlier : NULL;
    cJSON_ArrayForEach (service, earlier) {
        AUTO_FREE char *path = path_for(service->string);
        if (!json_member(instance->environment, service->string))
            node_files_add(&variables, NODE_FILE_ABSENT, path, NULL);
    }
    int removed = edits_write(&variables, err);
    if (removed < 0 || (removed > 0 && systemd_reload(deadline_ms, err) < 0))
        return error_code(err);

    if (!json_at(earlier_spec, "instance.network") ||
        instance->nameservers.count + instance->domains.count > 0)
        return 0;
    AUTO_NODE_FILES NodeFiles resolved = {0};
    node_files_add(&resolved, NODE_FILE_ABSENT, RESOLVED_PATH, NULL);
    removed = edits_write(&resolved, err);
    /* An AMI that has no such unit is a reason to take the setting back. */
    if (removed > 0 && node_files_bring_up(&resolved, RESOLVED_UNIT, deadline_ms, err) < 0 &&
        err->code != -ENOENT)
        return error_code(err);
    return removed < 0 ? removed : 0;
}
