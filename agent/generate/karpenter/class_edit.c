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

/* Left in the userData, a GpuNode's `pool` would undo the options on the next run. */
static bool has_written_pool(const Recipe *recipe, const char *user_data)
{
    return user_data && json_at(recipe->own.document, "spec.pool") &&
           strstr(user_data, "GpuNode") &&
           (strstr(user_data, "pool:") || strstr(user_data, "\"pool\""));
}

/* The text of the GpuNode in a userData, or NULL. The caller frees it. */
static char *find_gpu_node(const char *user_data)
{
    AUTO_DIAGNOSTICS Diagnostics already_reported = {0};
    AUTO_PARTS Parts parts = {0};
    AUTO_BUFFER Buffer data = {0};
    buffer_add(&data, user_data ? user_data : "");
    (void)parts_split(&data, (Origin){.line = 1}, &(size_t){0}, &parts, &already_reported);
    for (Part *part = parts.items; part < parts.items + parts.count; part++) {
        if (part->kind == PART_DOCUMENTS && strstr(part->text, GPU_NODE_VERSION))
            return TAKE(part->text);
    }
    return NULL;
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
    const char *old = json_string(spec, "userData");
    /* Under AL2023 Karpenter has dropped it all along. */
    if (old && family != AMI_FAMILY_AL2023 && strcasestr(old, "Merge-Type:"))
        diagnostics_add(recipe->diagnostics, SEVERITY_WARNING, "left-out", edit->node_class->origin,
                        "write it as merge_how in that #cloud-config",
                        "the userData loses its Merge-Type header: a part keeps only its type");
    AUTO_FREE char *gpu_node = find_gpu_node(old);
    Recipe with_text = *recipe;
    with_text.document_text = gpu_node;
    AUTO_FREE char *text = user_data_make(
        &with_text, family == AMI_FAMILY_CUSTOM ? MERGED_BY_NOBODY : MERGED_BY_KARPENTER);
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
    else if (types->count == 0)
        draft_warning(
            pool, "no-gpu", "check its requirements, or give --instance-type",
            "the NodePool %s allows no instance type with an NVIDIA GPU that gpuboot knows",
            draft_name(pool));
}

static void set_overlays(Manifests *manifests, const Draft *pool)
{
    AUTO_LIST StringList types = {0};
    AUTO_JSON cJSON *overlays = cJSON_CreateArray();
    if (pool->recipe->config.gpu.enabled) {
        requirements_find_types(pool->object, &types);
        check_types(pool, &types);
        overlays_add(pool, &types, overlays);
    }
    for (const Manifest *each = manifests->items; each < manifests->items + manifests->count;
         each++) {
        if (manifest_has_kind(each, "NodeOverlay"))
            overlays_update(&(Draft){pool->recipe, each->object, .origin = each->origin},
                            draft_name(pool), &types, overlays);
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
    if (recipe->names_types)
        return;
    StringList *types = &recipe->config.pool.instance_types;
    AUTO_LIST StringList found = {0};
    for (size_t i = 0; i < edit->pool_count; i++)
        requirements_find_types(edit->pools[i]->object, &found);
    if (found.count == 0)
        return;
    list_clear(types);
    *types = found;
    found = (StringList){0};
    recipe->names_types = true;
}

static void edit_pool(const ClassEdit *edit, Draft pool, const Recipe *recipe, bool has_gpu_pool)
{
    bool is_named = text_equal(draft_name(&pool), edit->only_pool);
    bool is_for_cpus = has_gpu_pool && !is_named && !requirements_allow_gpus(pool.object);
    pool.keeps_pool = is_for_cpus || (edit->only_pool && !is_named);
    node_pool_set_fields(&pool);
    node_pool_set_marks(&pool);
    pool.recipe = recipe;
    if (is_for_cpus)
        draft_warning(&pool, "shared-class", "give the GPU pools a class of their own",
                      "the NodePool %s launches no NVIDIA GPU but shares their class, so its nodes "
                      "get the same userData, with the GpuNode's labels and taints",
                      draft_name(&pool));
    /* Without the class or a GpuNode, nothing tells whether an overlay is right. */
    else if (edit->node_class || recipe->config.gpu.enabled)
        set_overlays(edit->manifests, &pool);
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
    bool has_gpu_pool = false;
    for (size_t i = 0; i < edit->pool_count && !has_gpu_pool; i++)
        has_gpu_pool = requirements_allow_gpus(edit->pools[i]->object);
    for (size_t i = 0; i < edit->pool_count; i++)
        edit_pool(edit, (Draft){&asked, edit->pools[i]->object, .origin = edit->pools[i]->origin},
                  &recipe, has_gpu_pool);
}
