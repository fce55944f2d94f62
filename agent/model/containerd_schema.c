#include "model/containerd_schema.h"

#include <fnmatch.h>

#include "base/toml.h"

static bool can_match_cdi(const char *pattern)
{
    /* containerd matches as for paths: a star stops at a slash. */
    AUTO_FREE char *prefix = xstrndup(pattern, strcspn(pattern, "/"));
    return strchr(pattern, '/') && fnmatch(prefix, "cdi.k8s.io", 0) == 0;
}

bool containerd_passes_cdi_annotations(const char *toml)
{
    AUTO_JSON cJSON *settings = NULL;
    AUTO_LIST StringList patterns = {0};
    Error reported_elsewhere = {0};
    (void)toml_parse(toml ? toml : "", &settings, NULL, &reported_elsewhere);
    const cJSON *plugins = json_member(settings, "plugins"), *plugin = NULL;
    cJSON_ArrayForEach (plugin, plugins)
        json_strings(plugin, "containerd.runtimes.nvidia.pod_annotations", &patterns);
    for (size_t i = 0; i < patterns.count; i++) {
        if (can_match_cdi(patterns.items[i]))
            return true;
    }
    return false;
}
