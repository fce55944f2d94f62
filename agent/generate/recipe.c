#include "generate/recipe.h"

#include "base/spelling.h"
#include "format/yaml.h"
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

/* The same GpuNode may be given again beside a class that has it already. */
static void drop_repeated_flags(cJSON *kubelet)
{
    AUTO_LIST StringList flags = {0};
    AUTO_JSON cJSON *last = cJSON_CreateObject();
    AUTO_LIST StringList kept = {0};
    json_strings(kubelet, "flags", &flags);
    for (size_t i = 0; i < flags.count; i++)
        json_set_int(last, flags.items[i], (int64_t)i);
    for (size_t i = 0; i < flags.count; i++) {
        if ((size_t)json_member(last, flags.items[i])->valueint == i)
            list_add(&kept, flags.items[i]);
    }
    if (kept.count < flags.count)
        json_set(kubelet, "flags", json_from_list(&kept));
}

static void take_document(const ConfigInputs *inputs, LoadOptions options, bool with_scripts,
                          Recipe *recipe)
{
    AUTO_DIAGNOSTICS Diagnostics already_reported = {0};
    LoadOptions splitting = options;
    splitting.ret_cloud_init_parts = &recipe->cloud_init_parts;
    (void)config_load(inputs, &splitting, &recipe->own, &already_reported);
    if (with_scripts) {
        config_clear(&recipe->own);
        (void)config_load(inputs, &options, &recipe->own, &already_reported);
    }
    recipe->document = convert_to_gpu_node(&recipe->own, recipe->diagnostics);
    /* Any change of the userData makes Karpenter replace every node. */
    cJSON_DeleteItemFromObjectCaseSensitive(json_member(recipe->document, "spec"), "pool");
    if (recipe->edits_class)
        drop_repeated_flags(json_at(recipe->document, "spec.kubelet"));
}

static bool load_config(const ConfigInputs *inputs, const LoadOptions *options, Recipe *ret,
                        Diagnostics *diagnostics)
{
    *ret = (Recipe){.node_config = cJSON_CreateObject(),
                    .edits_class = options->edits_class,
                    .facts = options->facts,
                    .diagnostics = diagnostics};
    LoadOptions whole = *options;
    whole.ret_node_config = options->edits_class ? ret->node_config : NULL;
    if (!config_load(inputs, &whole, &ret->config, diagnostics))
        return false;

    StringList *types = &ret->config.pool.instance_types;
    if (types->count == 0 && options->facts->instance_type)
        list_add(types, options->facts->instance_type);
    ret->names_types = types->count > 0;
    if (!ret->names_types)
        list_add(types, default_type(inputs, options));
    for (size_t i = 0; i < types->count && ret->names_types; i++)
        (void)is_valid_on(inputs, *options, types->items[i], diagnostics);
    return true;
}

bool recipe_load(const ConfigInputs *inputs, const LoadOptions *options, Recipe *ret,
                 Diagnostics *diagnostics)
{
    if (!load_config(inputs, options, ret, diagnostics))
        return false;
    LoadOptions documents = *options;
    documents.ret_node_config = ret->node_config;
    take_document(inputs, documents, false, ret);
    return !diagnostics_first_error(diagnostics);
}

bool recipe_load_class(const ConfigInputs *inputs, const LoadOptions *options, bool leaves_al2,
                       Recipe *ret, Diagnostics *diagnostics)
{
    if (!load_config(inputs, options, ret, diagnostics))
        return false;
    LoadOptions documents = *options;
    documents.without_class_settings = true;
    take_document(inputs, documents, leaves_al2, ret);
    return !diagnostics_first_error(diagnostics);
}

void recipe_load_unchecked(const ConfigInputs *inputs, const LoadOptions *options, Recipe *ret,
                           Diagnostics *diagnostics)
{
    AUTO_DIAGNOSTICS Diagnostics ignored = {0};
    *ret = (Recipe){.facts = options->facts, .diagnostics = diagnostics};
    (void)config_load(inputs, options, &ret->config, &ignored);
    ret->document = convert_to_gpu_node(&ret->config, &ignored);
    cJSON_DeleteItemFromObjectCaseSensitive(json_member(ret->document, "spec"), "pool");
}

int recipe_try_type(const Recipe *recipe, const char *instance_type, Error *err)
{
    AUTO_INPUTS ConfigInputs inputs = {0};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    AUTO_FREE char *text = yaml_format(recipe->document);
    config_inputs_add(&inputs, "user-data", text, strlen(text));
    const LoadOptions options = {
        .facts = recipe->facts, .cluster_optional = true, .keep_imds_labels = true};
    if (is_valid_on(&inputs, options, instance_type, &diagnostics))
        return 0;
    return error_set(err, -EINVAL, "%s", diagnostics_first_error(&diagnostics)->message);
}

bool recipe_gives_any(const Recipe *recipe, const char *fields)
{
    const cJSON *pool = json_at(recipe->config.document, "spec.pool"), *field = NULL;
    cJSON_ArrayForEach (field, pool) {
        if (spelling_is_listed(fields, field->string))
            return true;
    }
    return false;
}

void recipe_clear(Recipe *recipe)
{
    config_clear(&recipe->config);
    config_clear(&recipe->own);
    cJSON_Delete(recipe->document);
    cJSON_Delete(recipe->node_config);
    parts_clear(&recipe->cloud_init_parts);
}

Origin recipe_origin(const Recipe *recipe, const char *path)
{
    AUTO_FREE char *key = xasprintf("spec.%s", path);
    return origin_from_json(json_member(recipe->config.origins, key));
}
