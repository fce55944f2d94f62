#include "types/containerd_schema.h"

#include <fnmatch.h>

#include "format/toml.h"

static bool can_match_cdi(const char *pattern)
{
    /* containerd matches as for paths: a star stops at a slash. */
    AUTO_FREE char *prefix = xstrndup(pattern, strcspn(pattern, "/"));
    return strchr(pattern, '/') && fnmatch(prefix, "cdi.k8s.io", 0) == 0;
}

/* The CRI plugin's table of runtimes, in either schema; or NULL. The caller frees it. */
static cJSON *read_runtimes(const char *toml)
{
    AUTO_JSON cJSON *settings = NULL;
    Error reported_elsewhere = {0};
    (void)toml_parse(toml ? toml : "", &settings, NULL, &reported_elsewhere);
    const cJSON *plugins = json_member(settings, "plugins");
    const cJSON *cri = json_member(plugins, CRI_RUNTIME_PLUGIN);
    return cJSON_Duplicate(
        json_member(cri ? cri : json_member(plugins, CRI_OLD_PLUGIN), "containerd"), true);
}

bool containerd_passes_cdi_annotations(const char *toml)
{
    AUTO_JSON cJSON *table = read_runtimes(toml);
    AUTO_LIST StringList patterns = {0};
    json_strings(table, "runtimes.nvidia.pod_annotations", &patterns);
    for (size_t i = 0; i < patterns.count; i++) {
        if (can_match_cdi(patterns.items[i]))
            return true;
    }
    return false;
}

bool containerd_defaults_to_nvidia(const char *toml)
{
    AUTO_JSON cJSON *table = read_runtimes(toml);
    return text_equal(json_string(table, "default_runtime_name"), "nvidia");
}
