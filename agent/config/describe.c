#include "config/describe.h"

#include "model/diagnostics.h"

#define PATH_WIDTH 38
#define VALUE_WIDTH 44

static char *show_value(const char *path, const cJSON *value)
{
    if (text_after(path, "spec.instance.environment") || text_equal(path, "spec.containerd.config") ||
        strstr(path, "certificateAuthority") || strstr(path, "URLHeader"))
        return xstrdup("(set)");
    if (text_after(path, "spec.images["))
        return xasprintf("%s (%s)", json_string(value, "name"), json_string(value, "policy"));
    if (!cJSON_IsString(value))
        return json_compact(value);

    char *text = text_one_line(xstrdup(value->valuestring));
    /* A presigned URL carries its secret in the query. */
    if (text_ends_with(path, ".url") || text_ends_with(path, ".key"))
        *strchrnul(text, '?') = '\0';
    return text;
}

static void describe(const Config *config, const char *path, const cJSON *value, FILE *stream)
{
    const cJSON *origin = json_member(config->origins, path);
    if (!origin && value->child) {
        int index = 0;
        const cJSON *member = NULL;
        cJSON_ArrayForEach (member, value) {
            AUTO_FREE char *inner = cJSON_IsArray(value) ? xasprintf("%s[%d]", path, index++)
                                                         : xasprintf("%s.%s", path, member->string);
            describe(config, inner, member, stream);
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
    const cJSON *spec = json_member(config->document, "spec");
    if (spec && spec->child)
        describe(config, "spec", spec, stream);
}
