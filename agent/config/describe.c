#include "config/describe.h"

#include "format/json_index.h"
#include "net/url.h"
#include "types/diagnostics.h"

#define PATH_WIDTH 38
#define VALUE_WIDTH 44

static bool may_be_secret(const char *path)
{
    return text_after(path, "spec.instance.environment.") ||
           text_equal(path, "spec.containerd.config") || strstr(path, ".staticPodURLHeader.") ||
           text_after(path, "spec.containerd.baseRuntimeSpec.process.env");
}

static void hide_secrets(const char *path, cJSON *value)
{
    char *text = cJSON_GetStringValue(value);
    bool is_secret_flag = text && (text_after(text, "--manifest-url-header") ||
                                   text_after(text, "--storage-driver-password"));
    if (text && (may_be_secret(path) || is_secret_flag))
        (void)cJSON_SetValuestring(value, "(hidden)");
    if (text && (text_after(path, "spec.gpu.") || text_after(path, "spec.pool.")) &&
        strstr(value->valuestring, "://")) {
        AUTO_FREE char *url = url_loggable(value->valuestring);
        (void)cJSON_SetValuestring(value, url);
    }
    cJSON *member = NULL;
    cJSON_ArrayForEach (member, value) {
        AUTO_FREE char *inner = xasprintf("%s.%s", path, member->string ? member->string : "");
        if (text_equal(path, "spec.checks..command") && member != value->child)
            (void)cJSON_SetValuestring(member, "(hidden)");
        hide_secrets(inner, member);
    }
}

cJSON *config_without_secrets(const Config *config)
{
    cJSON *document = cJSON_Duplicate(config->document, true);
    if (document)
        hide_secrets("spec", json_member(document, "spec"));
    return document;
}

static char *show_value(const char *path, const cJSON *value)
{
    if (text_equal(path, "spec.cluster.certificateAuthority"))
        return xstrdup("(set)");
    if (text_after(path, "spec.images["))
        return xasprintf("%s (%s)", json_string(value, "name"), json_string(value, "policy"));
    if (text_after(path, "spec.models[") && json_string(value, "source"))
        return xasprintf("%s from %s (%s)", json_string(value, "name"),
                         json_string(value, "source"),
                         json_string(value, "policy") ? json_string(value, "policy") : "require");
    if (text_after(path, "spec.checks[") && json_member(value, "command"))
        return text_one_line(
            xasprintf("%s runs %s (%s)", json_string(value, "name"),
                      cJSON_GetStringValue(json_member(value, "command")->child),
                      json_string(value, "policy") ? json_string(value, "policy") : "require"));
    return cJSON_IsString(value) ? text_one_line(xstrdup(value->valuestring)) : json_compact(value);
}

static void describe(const Config *config, JsonIndex *origins, const char *path, const cJSON *value,
                     FILE *stream)
{
    const cJSON *origin = json_index_find(origins, config->origins, path);
    if (!origin && cJSON_IsObject(value) && !value->child && !text_equal(path, "spec.gpu"))
        return;
    if (!origin && value->child) {
        int index = 0;
        const cJSON *member = NULL;
        cJSON_ArrayForEach (member, value) {
            AUTO_FREE char *inner = cJSON_IsArray(value) ? xasprintf("%s[%d]", path, index++)
                                                         : xasprintf("%s.%s", path, member->string);
            describe(config, origins, inner, member, stream);
        }
        return;
    }
    AUTO_FREE char *text = show_value(path, value);
    AUTO_FREE char *place = origin_describe(origin_from_json(origin));
    AUTO_FREE char *name = text_one_line(xstrdup(path + strlen("spec.")));
    fprintf(stream, "%-*s  %-*s  %s\n", PATH_WIDTH, name, VALUE_WIDTH, text,
            origin                  ? place
            : cJSON_IsObject(value) ? ""
                                    : "default");
}

void config_describe(const Config *config, FILE *stream)
{
    AUTO_JSON cJSON *document = config_without_secrets(config);
    const cJSON *spec = json_member(document, "spec");
    AUTO_JSON_INDEX JsonIndex origins = {0};
    if (spec && spec->child)
        describe(config, &origins, "spec", spec, stream);
}
