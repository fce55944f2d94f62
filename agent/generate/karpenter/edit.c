#include "generate/karpenter/edit.h"

#include "config/manifest.h"
#include "generate/karpenter/class_edit.h"
#include "generate/karpenter/draft.h"
#include "generate/karpenter/requirements.h"

#define CLASS_KIND "EC2NodeClass"
#define CLASS_REFERENCE "spec.template.spec.nodeClassRef"

typedef struct Editor {
    Manifests *manifests;
    Manifest *first; /* of its items */
    Manifest *end;
    const Recipe *asked; /* what the options and the documents beside the objects say */
    const char *picked;  /* the name of the one pool or class to change, or NULL */
    bool spares_cpu_pools;
    Diagnostics *diagnostics;
} Editor;

static const char *name_of(const Manifest *manifest)
{
    return draft_name(&(Draft){.object = manifest->object});
}

/* Not so the pools of EKS Auto Mode, or of another cloud. */
static bool is_ec2_pool(const Manifest *manifest)
{
    const char *kind = json_string(manifest->object, CLASS_REFERENCE ".kind");
    return manifest_has_kind(manifest, "NodePool") && (!kind || text_equal(kind, CLASS_KIND));
}

static bool uses(const Manifest *pool, const Manifest *node_class)
{
    return is_ec2_pool(pool) && manifest_has_kind(node_class, CLASS_KIND) &&
           text_equal(json_string(pool->object, CLASS_REFERENCE ".name"), name_of(node_class));
}

static bool is_document(const Manifest *manifest)
{
    return !manifest_has_kind(manifest, CLASS_KIND) && !manifest_is_bystander(manifest->node);
}

static bool has_pool_named(const Editor *editor, const char *name)
{
    for (Manifest *each = editor->first; each < editor->end; each++) {
        if (is_ec2_pool(each) && text_equal(name_of(each), name))
            return true;
    }
    return false;
}

static void rename_objects(const Editor *editor, Manifest *pool, Manifest *node_class)
{
    const char *name = editor->asked->config.pool.name;
    if (pool && text_equal(name_of(pool), name))
        return;
    if (pool && node_class)
        json_set_string(json_ensure_object(pool->object, CLASS_REFERENCE), "name", name);
    if (pool)
        json_set_string(json_ensure_object(pool->object, "metadata"), "name", name);
    if (node_class)
        json_set_string(json_ensure_object(node_class->object, "metadata"), "name", name);
}

/* pool.name picks one of several objects, and renames a single pool and its class. */
static void take_name(Editor *editor)
{
    const char *name = editor->asked->config.pool.name;
    Manifest *pool = NULL, *node_class = NULL;
    bool has_several = false, has_name = false;
    for (Manifest *each = editor->first; each < editor->end; each++) {
        Manifest **slot = is_ec2_pool(each)                     ? &pool
                          : manifest_has_kind(each, CLASS_KIND) ? &node_class
                                                                : NULL;
        if (!slot)
            continue;
        has_several |= *slot != NULL;
        has_name |= text_equal(name_of(each), name);
        *slot = each;
    }
    if (!has_several && (!pool || !node_class || uses(pool, node_class)))
        rename_objects(editor, pool, node_class);
    else if (has_name)
        editor->picked = name;
    else
        recipe_error(editor->asked, "pool.name", "invalid-value",
                     "name the one to change, or leave the name out to change all",
                     "the file has several pools or classes, and none is named %s", name);
}

static void check_objects(const Editor *editor, const char *api_version)
{
    for (Manifest *each = editor->first; each < editor->end; each++) {
        const char *kind = json_string(each->object, "kind");
        bool is_v1beta1 = draft_is_v1beta1(&(Draft){.object = each->object});
        if (!is_ec2_pool(each) && !manifest_has_kind(each, CLASS_KIND))
            continue;
        bool lacks_name = is_ec2_pool(each) && !*name_of(each);
        if (lacks_name || !cJSON_IsObject(json_member(each->object, "spec")))
            diagnostics_add(editor->diagnostics, SEVERITY_ERROR, "missing-field", each->origin,
                            "give the whole object, as kubectl would take it",
                            "this %s lacks its %s", kind, lacks_name ? "metadata.name" : "spec");
        if (api_version && text_equal(api_version, "v1beta1") != is_v1beta1)
            diagnostics_add(editor->diagnostics, SEVERITY_ERROR, "conflict", each->origin,
                            "leave --api-version out: each object keeps the version that it has",
                            "the %s %s is not of the version %s", kind, name_of(each), api_version);
    }
}

/* Unlike node_class_family, it goes by the alias also when the family is Custom. */
static const char *unbootable_family(const Manifest *node_class)
{
    const YamlNode *spec = yaml_member(node_class->node, "spec");
    const YamlNode *terms = yaml_member(spec, "amiSelectorTerms");
    const char *family = yaml_text_or_empty(yaml_member(spec, "amiFamily"));
    const char *alias =
        yaml_text_or_empty(terms && terms->count ? yaml_member(terms->items, "alias") : NULL);
    if (text_equal(family, "Bottlerocket") || text_after(alias, "bottlerocket@"))
        return "it is for Bottlerocket, which gpuboot cannot boot";
    if (text_after(family, "Windows") || text_after(alias, "windows"))
        return "it is for Windows, which gpuboot cannot boot";
    return NULL;
}

/* A class with no pool in the file may well. */
static bool may_launch_gpus(const Editor *editor, const Manifest *node_class)
{
    bool has_pool = false;
    for (Manifest *each = editor->first; each < editor->end; each++) {
        has_pool |= uses(each, node_class);
        if (uses(each, node_class) && requirements_allow_gpus(each->object))
            return true;
    }
    return !has_pool;
}

static bool is_picked(const Editor *editor, const Manifest *node_class)
{
    if (!has_pool_named(editor, editor->picked))
        return text_equal(name_of(node_class), editor->picked);
    for (Manifest *each = editor->first; each < editor->end; each++) {
        if (uses(each, node_class) && text_equal(name_of(each), editor->picked))
            return true;
    }
    return false;
}

/* Else the user must mean the others, as with an --instance-type that is yet to be set. */
static bool has_gpu_object(const Editor *editor)
{
    for (Manifest *each = editor->first; each < editor->end; each++) {
        if (is_ec2_pool(each) && requirements_allow_gpus(each->object))
            return true;
        if (manifest_has_kind(each, CLASS_KIND) && !unbootable_family(each) &&
            may_launch_gpus(editor, each))
            return true;
    }
    return false;
}

static void warn_if_left(const Editor *editor, const Manifest *manifest, const char *reason,
                         const char *fix)
{
    if (reason)
        diagnostics_add(editor->diagnostics, SEVERITY_WARNING, "unchanged", manifest->origin, fix,
                        "the %s %s is left as it is: %s", json_string(manifest->object, "kind"),
                        name_of(manifest), reason);
}

/* Says why a class is not to be changed, unless it is only that another was picked. */
static bool is_to_change(const Editor *editor, const Manifest *node_class)
{
    const char *reason = unbootable_family(node_class);
    const char *fix = "give GPU nodes a class of their own, with the alias al2023";
    if (editor->picked && !is_picked(editor, node_class))
        return false;
    if (!reason && editor->spares_cpu_pools && !may_launch_gpus(editor, node_class)) {
        reason = "its NodePools launch no NVIDIA GPU that gpuboot knows";
        fix = "to change it too, pick it with --name";
    }
    warn_if_left(editor, node_class, reason, fix);
    return !reason;
}

/* Returns how many it changed. */
static size_t edit_classes(const Editor *editor, const ConfigInputs *inputs, LoadOptions options)
{
    size_t edited = 0;
    const char *only_pool = has_pool_named(editor, editor->picked) ? editor->picked : NULL;
    bool has_documents = false;
    for (Manifest *each = editor->first; each < editor->end; each++)
        has_documents |= is_document(each);
    options.envelope_index = 0;
    for (Manifest *node_class = editor->first; node_class < editor->end; node_class++) {
        if (!manifest_has_kind(node_class, CLASS_KIND))
            continue;
        ClassEdit edit = {editor->manifests, node_class, .only_pool = only_pool,
                          .has_documents = has_documents};
        for (Manifest *each = editor->first; each < editor->end; each++) {
            if (uses(each, node_class))
                *ARRAY_APPEND(edit.pools, edit.pool_count) = each;
        }
        if (is_to_change(editor, node_class)) {
            class_edit_apply(&edit, inputs, &options, editor->diagnostics);
            edited++;
        }
        free(edit.pools);
        options.envelope_index++;
    }
    return edited;
}

static bool has_class_of(const Editor *editor, const Manifest *pool)
{
    for (Manifest *each = editor->first; each < editor->end; each++) {
        if (uses(pool, each))
            return true;
    }
    return false;
}

/* The same for a pool whose class is not in the file. */
static bool is_pool_to_change(const Editor *editor, const Manifest *pool, bool has_edited_class)
{
    const char *reason = NULL, *fix = "to change it too, pick it with --name";
    if (!is_ec2_pool(pool)) {
        reason = "it has no EC2NodeClass";
        fix = "gpuboot needs Karpenter's own AWS provider, not EKS Auto Mode";
    } else if (editor->spares_cpu_pools && !requirements_allow_gpus(pool->object)) {
        reason = "it launches no NVIDIA GPU that gpuboot knows";
    } else if (has_edited_class) {
        reason = "its EC2NodeClass is not here";
        fix = "to change it too, add its class to the file";
    }
    warn_if_left(editor, pool, reason, fix);
    return !reason;
}

static ClassEdit find_lone_pools(const Editor *editor, bool has_edited_class)
{
    ClassEdit edit = {.manifests = editor->manifests};
    for (Manifest *each = editor->first; each < editor->end; each++) {
        if (!manifest_has_kind(each, "NodePool") || has_class_of(editor, each) ||
            (editor->picked && !text_equal(name_of(each), editor->picked)))
            continue;
        if (!is_pool_to_change(editor, each, has_edited_class))
            continue;
        *ARRAY_APPEND(edit.pools, edit.pool_count) = each;
        diagnostics_add(editor->diagnostics, SEVERITY_WARNING, "unchanged", each->origin,
                        "add the class to the file, or run the same command on the class's file",
                        "the EC2NodeClass of the NodePool %s is not here, so no GpuNode and no "
                        "option reaches its nodes' userData",
                        name_of(each));
    }
    return edit;
}

static bool has_node_settings(const Recipe *recipe)
{
    const cJSON *section = json_member(recipe->document, "spec")->child;
    return section && (section->next || !text_equal(section->string, "cluster"));
}

void karpenter_edit(Manifests *manifests, const ConfigInputs *inputs, const LoadOptions *given,
                    const char *api_version, Diagnostics *diagnostics)
{
    size_t class_count = 0;
    LoadOptions options = *given;
    options.edits_class = true;
    options.needs_cluster_name = false;
    options.ret_envelope_count = &class_count;
    LoadOptions no_class = options;
    no_class.envelope_index = SIZE_MAX;
    no_class.cluster_optional = true;
    AUTO_RECIPE Recipe asked = {0};
    Editor editor = {manifests, manifests->items, manifests->items + manifests->count, &asked,
                     .diagnostics = diagnostics};
    check_objects(&editor, api_version);
    recipe_load_unchecked(inputs, &no_class, &asked, diagnostics);
    if (recipe_gives_any(&asked, "name"))
        take_name(&editor);
    if (diagnostics_first_error(diagnostics))
        return;

    editor.spares_cpu_pools = !editor.picked && has_gpu_object(&editor);
    size_t classes = edit_classes(&editor, inputs, options);
    ClassEdit lone = find_lone_pools(&editor, classes > 0);
    if (classes == 0)
        class_edit_apply(&lone, inputs, &no_class, diagnostics);
    free(lone.pools);
    if (classes + lone.pool_count == 0 &&
        (has_node_settings(&asked) || json_at(asked.config.document, "spec.pool")))
        diagnostics_add(
            diagnostics, SEVERITY_ERROR, "missing-field", manifests->items[0].origin,
            "give the GpuNode alone to get a new pool",
            "the file has no NodePool or EC2NodeClass that can take the GpuNode or the options");
    /* The plugin's ConfigMap is an object of the cluster's, which a GpuNode is not. */
    for (Manifest *each = editor.first; each < editor.end; each++) {
        if (is_document(each) && !manifest_has_kind(each, "ConfigMap"))
            manifests_remove(manifests, each);
        else if (is_document(each) && classes > 0)
            diagnostics_add(diagnostics, SEVERITY_WARNING, "plugin-config", each->origin,
                            "take it out of the file before you edit the GpuNode in the userData",
                            "the settings of the ConfigMap %s go into the userData, and replace "
                            "those that are there",
                            name_of(each));
    }
}
