#include "node/environment.h"

#include "net/proxies.h"
#include "net/systemd.h"
#include "net/unit_environment.h"
#include "node/edits.h"
#include "node/service.h"
#include "types/paths.h"

#define DEFAULT_PATH "/etc/systemd/system.conf.d/environment.conf"
#define RESOLVED_PATH "/run/systemd/resolved.conf.d/40-eks.conf"
#define RESOLVED_UNIT "systemd-resolved.service"

static NodeFile *render_variables(const cJSON *service, NodeFiles *files)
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
    AUTO_FREE char *path =
        is_default ? xstrdup(DEFAULT_PATH)
                   : xasprintf(UNIT_DIRECTORY "/%s.service.d/environment.conf", service->string);
    return node_files_add(files, NODE_FILE_TEXT, path, buffer_take(&text));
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
        (void)render_variables(service, files);
}

void environment_render(const Config *config, NodeFiles *files)
{
    render_services(config, files);
    render_resolved(&config->instance, files);
}

void environment_list_files(const Config *config, const char *service, NodeFiles *files)
{
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, config->instance.environment) {
        if (text_equal(each->string, "default") || text_equal(each->string, service))
            render_variables(each, files)->kept = true;
    }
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
    if (resolved.count > 0 && service_bring_up(RESOLVED_UNIT, &resolved, deadline_ms, err) < 0)
        return error_fix(err, "instance.network needs an image that runs systemd-resolved");
    return 0;
}
