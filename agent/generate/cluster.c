#include "generate/cluster.h"

#include "format/template.h"

char *cluster_runtime_class(void)
{
    return xstrdup(template_text("templates/runtime-class.yaml"));
}

char *cluster_manifests(const Recipe *recipe)
{
    if (recipe->config.gpu.offerer == OFFERER_DRA)
        return xasprintf("%s---\n%s", template_text("templates/runtime-class.yaml"),
                         template_text("templates/device-classes.yaml"));
    if (recipe->config.gpu.enabled)
        return cluster_runtime_class();
    recipe_error(recipe, "gpu", "missing-field", "add gpu: {} to the GpuNode's spec",
                 "the document has no gpu section, so there is nothing to apply to the cluster");
    return NULL;
}
