/* The pool section, and what `generate` makes of any userData. */
#include "format/json.h"
#include "format/yaml.h"
#include "fuzz.h"
#include "generate/cloud_formation.h"
#include "generate/device_plugin.h"
#include "generate/group.h"
#include "generate/karpenter/edit.h"
#include "generate/karpenter/karpenter.h"
#include "generate/launch_template.h"

static char *make(Recipe *recipe, size_t choice)
{
    if (choice < 2)
        return karpenter_make(recipe, choice == 1);
    if (choice == 2) {
        free(device_plugin_manifests(recipe));
        return device_plugin_values(recipe);
    }
    launch_template_settle(recipe);
    AUTO_JSON cJSON *tree = choice == 3 ? cloud_formation_make(recipe) : group_request(recipe);
    return yaml_format(tree);
}

static char *edit(Manifests *manifests, const ConfigInputs *inputs, const LoadOptions *options,
                  Diagnostics *diagnostics)
{
    AUTO_LIST StringList changes = {0};
    karpenter_edit(manifests, inputs, options, NULL, diagnostics);
    if (diagnostics_first_error(diagnostics))
        return NULL;
    return manifests_write(manifests, &changes, diagnostics);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_INPUTS ConfigInputs inputs = {0};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    AUTO_RECIPE Recipe recipe = {0};
    const LoadOptions options = {.facts = &(Facts){0},
                                 .read_scripts = true,
                                 .keep_imds_labels = true,
                                 .before_launch = true,
                                 .needs_cluster_name = true,
                                 .generating = true};
    config_inputs_add(&inputs, "user-data", data, size);
    AUTO_MANIFESTS Manifests manifests = {0};
    AUTO_FREE char *text = NULL;
    if (manifests_read(inputs.items, &manifests))
        text = edit(&manifests, &inputs, &options, &diagnostics);
    else if (recipe_load(&inputs, &options, &recipe, &diagnostics))
        text = make(&recipe, size % 5);

    AUTO_YAML YamlNode documents = {0};
    Error err = {0};
    int line = 0;
    REQUIRE(diagnostics_first_error(&diagnostics) ||
            yaml_read(text, 1, &(YamlUsage){0}, &documents, &line, &err) == 0);
    return 0;
}
