#include "node/environment.h"

#include "base/systemd.h"
#include "model/paths.h"
#include "node/service.h"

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

void environment_export(const Config *config)
{
    const cJSON *variables = json_member(config->instance.environment, "default");
    const cJSON *variable = NULL;
    cJSON_ArrayForEach (variable, variables)
        setenv(variable->string, variable->valuestring, 1);

    /* Go's programs read this one in upper case too; libcurl, apt and dnf do not. */
    const char *proxy = getenv("HTTP_PROXY"), *secure_proxy = getenv("HTTPS_PROXY");
    if (proxy)
        setenv("http_proxy", proxy, 0);
    if (secure_proxy)
        setenv("https_proxy", secure_proxy, 0);
    if (getenv("NO_PROXY"))
        setenv("no_proxy", getenv("NO_PROXY"), 0);
}

int environment_apply(const Config *config, bool files_only, int64_t deadline_ms, Error *err)
{
    AUTO_NODE_FILES NodeFiles variables = {0};
    AUTO_NODE_FILES NodeFiles resolved = {0};
    render_services(config, &variables);
    render_resolved(&config->instance, &resolved);
    int changed = node_files_write(&variables, NULL, err);
    if (changed < 0 || node_files_write(&resolved, NULL, err) < 0)
        return error_code(err);
    if (files_only)
        return 0;
    if (changed > 0 && systemd_reload(deadline_ms, err) < 0)
        return error_code(err);
    if (resolved.count > 0 && service_bring_up(RESOLVED_UNIT, &resolved, deadline_ms, err) < 0)
        return error_fix(err, "instance.network needs an image that runs systemd-resolved");
    return 0;
}
