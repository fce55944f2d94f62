#include "generate/karpenter/class_edit.h"

#include "config/node_class.h"
#include "generate/karpenter/karpenter.h"
#include "generate/karpenter/node_class.h"
#include "generate/karpenter/node_pool.h"
#include "generate/karpenter/overlays.h"
#include "generate/karpenter/requirements.h"
#include "generate/node_shape.h"
#include "generate/user_data.h"

static AmiFamily family_of(const ClassEdit *edit)
{
    int line = 0;
    return node_class_family(edit->node_class ? yaml_member(edit->node_class->node, "spec") : NULL,
                             &line);
}

static Draft pool_draft(const ClassEdit *edit, size_t index, const Recipe *recipe)
{
    Draft draft = {recipe, edit->pools[index]->object, .origin = edit->pools[index]->origin};
    draft.keeps_pool = edit->only_pool && !text_equal(draft_name(&draft), edit->only_pool);
    return draft;
}

/* Left in the userData, a GpuNode's `pool` would undo the options on the next run. */
static bool has_written_pool(const Recipe *recipe, const char *user_data)
{
    return user_data && json_at(recipe->own.document, "spec.pool") &&
           strstr(user_data, "GpuNode") &&
           (strstr(user_data, "pool:") || strstr(user_data, "\"pool\""));
}

/* Karpenter replaces every node of a class whose userData changes, so it does only for a reason. */
static void set_user_data(const ClassEdit *edit, const Recipe *recipe)
{
    AmiFamily family = family_of(edit);
    cJSON *spec = json_member(edit->node_class->object, "spec");
    bool names_cluster = family == AMI_FAMILY_CUSTOM && !recipe_origin(recipe, "cluster.name").line;
    bool has_news = edit->has_documents || family == AMI_FAMILY_BOOTSTRAP || names_cluster;
    bool has_settings = json_member(recipe->document, "spec")->child;
    if (!recipe->config.pool.take_over_url && !(has_news && has_settings) &&
        !has_written_pool(recipe, json_string(spec, "userData")))
        return;
    AUTO_FREE char *text = user_data_make(
        recipe, family == AMI_FAMILY_CUSTOM ? MERGED_BY_NOBODY : MERGED_BY_KARPENTER);
    json_set_string(spec, "userData", text);
}

static bool may_fetch_gpuboot(const Recipe *recipe)
{
    const Parts *parts = &recipe->cloud_init_parts;
    for (size_t i = 0; i < parts->count; i++) {
        if (parts->items[i].kind != PART_DOCUMENTS && strstr(parts->items[i].text, "gpuboot"))
            return true;
    }
    return recipe->config.pool.take_over_url;
}

static void check_ami(const Draft *node_class)
{
    const cJSON *term = cJSON_GetArrayItem(json_at(node_class->object, "spec.amiSelectorTerms"), 0);
    if ((!term || json_member(term, "alias")) && !may_fetch_gpuboot(node_class->recipe))
        draft_warning(
            node_class, "stock-ami",
            "give --url and --sha256 to fetch it at boot, or --ami for an AMI that has it",
            "the EC2NodeClass %s selects AWS's own AMI, which has no gpuboot, so its "
            "nodes boot without it",
            draft_name(node_class));
}

/* A node of a type that the document does not fit would never join. */
static void check_types(const Draft *pool, const StringList *types)
{
    Error first = {0};
    AUTO_LIST StringList unfit = {0};
    for (size_t i = 0; i < types->count; i++) {
        if (recipe_try_type(pool->recipe, types->items[i], unfit.count ? &(Error){0} : &first) < 0)
            list_add(&unfit, types->items[i]);
    }
    if (unfit.count > 0)
        diagnostics_add(pool->recipe->diagnostics,
                        unfit.count == types->count ? SEVERITY_ERROR : SEVERITY_WARNING, "conflict",
                        pool->origin, "narrow its requirements, or give --instance-type",
                        "the NodePool %s allows %zu instance type%s on which no node would join, "
                        "such as %s: %s",
                        draft_name(pool), unfit.count, unfit.count == 1 ? "" : "s", unfit.items[0],
                        first.message);
    else if (types->count == 0 && pool->recipe->config.gpu.enabled)
        draft_warning(
            pool, "no-gpu", "check its requirements, or give --instance-type",
            "the NodePool %s allows no instance type with an NVIDIA GPU that gpuboot knows",
            draft_name(pool));
}

static void set_overlays(Manifests *manifests, const Draft *pool)
{
    AUTO_LIST StringList types = {0};
    AUTO_JSON cJSON *overlays = cJSON_CreateArray();
    if (!pool->recipe->config.gpu.enabled)
        return;
    requirements_find_types(pool->object, &types);
    check_types(pool, &types);
    overlays_add(pool, &types, overlays);
    for (const Manifest *each = manifests->items; each < manifests->items + manifests->count;
         each++) {
        if (manifest_has_kind(each, "NodeOverlay"))
            overlays_update(&(Draft){pool->recipe, each->object, .origin = each->origin},
                            draft_name(pool), overlays);
    }
    while (overlays->child)
        cJSON_AddItemToArray(manifests->added, cJSON_DetachItemFromArray(overlays, 0));
}

/* A class by itself stays so, unless an option describes a NodePool. */
static void edit_lone_class(const ClassEdit *edit, const Draft *node_class, const Recipe *recipe)
{
    const Config *own = &node_class->recipe->config;
    if (recipe_gives_any(recipe, NODE_POOL_FIELDS)) {
        const char *name = *draft_name(node_class) ? draft_name(node_class) : own->pool.name;
        Draft pool = node_pool_add(node_class->recipe, name, name, draft_is_v1beta1(node_class),
                                   edit->manifests->added);
        pool.recipe = recipe;
        set_overlays(edit->manifests, &pool);
    } else if (own->gpu.sharing.mode != SHARING_NONE || own->gpu.mig.profiles.count > 0 ||
               cJSON_GetArraySize(own->kubelet.labels) > 0 || own->kubelet.taints.count > 0) {
        draft_warning(node_class, "node-overlay", "put its NodePool in the file too",
                      "no NodePool here uses the EC2NodeClass %s, so Karpenter is not told of the "
                      "GpuNode's labels, taints or shared GPUs",
                      draft_name(node_class));
    }
}

static void edit_class(const ClassEdit *edit, const Recipe *asked, Recipe *recipe)
{
    Draft node_class = {asked, edit->node_class->object, .origin = edit->node_class->origin};
    node_class_move_to_al2023(&node_class);
    node_class_set_fields(&node_class);
    set_user_data(edit, recipe);
    check_ami(&node_class);
    node_class_read_volume(&node_class, &recipe->config.pool.volume);
    shape_check_node(recipe);
    karpenter_check(recipe);
    if (edit->pool_count == 0)
        edit_lone_class(edit, &node_class, recipe);
}

/* Gives the recipe the types that its pools can launch, in place of the default one. */
static void find_types(const ClassEdit *edit, Recipe *recipe)
{
    StringList *types = &recipe->config.pool.instance_types;
    AUTO_LIST StringList found = {0};
    for (size_t i = 0; i < edit->pool_count; i++)
        requirements_find_types(edit->pools[i]->object, &found);
    if (recipe->names_types || found.count == 0)
        return;
    list_clear(types);
    *types = found;
    found = (StringList){0};
    recipe->names_types = true;
}

void class_edit_apply(const ClassEdit *edit, const ConfigInputs *inputs, const LoadOptions *options,
                      Diagnostics *diagnostics)
{
    AUTO_RECIPE Recipe recipe = {0};
    if (!recipe_load_class(inputs, options, family_of(edit) == AMI_FAMILY_BOOTSTRAP, &recipe,
                           diagnostics))
        return;
    if (recipe.names_types)
        shape_check_types(&recipe);
    find_types(edit, &recipe);

    /* What the user's own parts and scripts set is no reason to change an object. */
    Recipe asked = recipe;
    asked.config = recipe.own;
    asked.config.pool = recipe.config.pool;
    if (edit->node_class)
        edit_class(edit, &asked, &recipe);
    for (size_t i = 0; i < edit->pool_count; i++) {
        Draft pool = pool_draft(edit, i, &asked);
        node_pool_set_fields(&pool);
        node_pool_set_marks(&pool);
        pool.recipe = &recipe;
        set_overlays(edit->manifests, &pool);
    }
}
