#include "generate/recipe.h"

#include "generate/convert.h"

/* By price. Each later one has MIG profiles that those before it lack. */
static const char *const default_types[] = {"g4dn.xlarge",  "g7e.2xlarge",   "p5.4xlarge",
                                            "p4d.24xlarge", "p5en.48xlarge", "p6-b200.48xlarge"};

static bool is_valid_on(const ConfigInputs *inputs, LoadOptions options, const char *type,
                        Diagnostics *diagnostics)
{
    AUTO_CONFIG Config config = {0};
    Facts facts = *options.facts;
    facts.instance_type = (char *)type;
    options.facts = &facts;
    return config_load(inputs, &options, &config, diagnostics);
}

static const char *default_type(const ConfigInputs *inputs, const LoadOptions *options)
{
    for (size_t i = 0; i < ARRAY_SIZE(default_types); i++) {
        AUTO_DIAGNOSTICS Diagnostics ignored = {0};
        if (is_valid_on(inputs, *options, default_types[i], &ignored))
            return default_types[i];
    }
    return default_types[0];
}

static void take_document(const ConfigInputs *inputs, LoadOptions options, Recipe *recipe)
{
    AUTO_DIAGNOSTICS Diagnostics already_reported = {0};
    AUTO_CONFIG Config documents = {0};
    options.ret_cloud_init_parts = &recipe->cloud_init_parts;
    options.ret_node_config = recipe->node_config = cJSON_CreateObject();
    (void)config_load(inputs, &options, &documents, &already_reported);
    recipe->document = convert_to_gpu_node(&documents, recipe->diagnostics);
    /* Any change of the userData makes Karpenter replace every node. */
    cJSON_DeleteItemFromObjectCaseSensitive(json_member(recipe->document, "spec"), "pool");
}

bool recipe_load(const ConfigInputs *inputs, const LoadOptions *options, Recipe *ret,
                 Diagnostics *diagnostics)
{
    *ret = (Recipe){.facts = options->facts, .diagnostics = diagnostics};
    if (!config_load(inputs, options, &ret->config, diagnostics))
        return false;

    StringList *types = &ret->config.pool.instance_types;
    if (types->count == 0 && options->facts->instance_type)
        list_add(types, options->facts->instance_type);
    ret->names_types = types->count > 0;
    if (!ret->names_types)
        list_add(types, default_type(inputs, options));
    for (size_t i = 0; i < types->count && ret->names_types; i++)
        (void)is_valid_on(inputs, *options, types->items[i], diagnostics);
    take_document(inputs, *options, ret);
    return !diagnostics_first_error(diagnostics);
}

void recipe_clear(Recipe *recipe)
{
    config_clear(&recipe->config);
    cJSON_Delete(recipe->document);
    cJSON_Delete(recipe->node_config);
    parts_clear(&recipe->cloud_init_parts);
}

Origin recipe_origin(const Recipe *recipe, const char *path)
{
    AUTO_FREE char *key = xasprintf("spec.%s", path);
    return origin_from_json(json_member(recipe->config.origins, key));
}
