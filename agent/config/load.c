#include "config/load.h"

#include <sys/param.h>

#include "config/checks.h"
#include "config/cloud_config.h"
#include "config/envelope.h"
#include "config/gpu_signs.h"
#include "config/images.h"
#include "config/manifest.h"
#include "config/node_marks.h"
#include "config/plugin_config.h"
#include "config/shell/script.h"
#include "config/snap_kubelet.h"
#include "config/spec.h"
#include "config/stack_text.h"
#include "config/unwrap.h"
#include "config/validate.h"
#include "config/validate_models.h"
#include "config/validate_services.h"

typedef struct Loader {
    Merge merge;
    ClusterRules cluster;
    size_t unpacked_size;
    bool in_envelope;
    size_t envelope_count;
    int envelope_line;      /* of the one that was asked for */
    bool for_karpenter;     /* the file has objects of Karpenter's */
    Origin bootstrap_call;  /* with a source, while Karpenter's call is to follow the scripts */
    StringList stack_names; /* of the values that only CloudFormation knows */
    Origin gpu_sign;        /* with a source, once something has shown that the nodes have GPUs */
    YamlNode waiting_config_map; /* until the label that picks its entry is known */
    Origin waiting_origin;
} Loader;

static void load_source(Loader *loader, const Buffer *data, Origin start);
static void load_parts(Loader *loader, Parts *parts);

static void check_launch_size(Loader *loader, const Buffer *data, Origin origin)
{
    AUTO_BUFFER Buffer raw = {0};
    buffer_append(&raw, buffer_text(data), data->size);
    (void)unwrap_base64(&raw);
    const LoadOptions *options = loader->merge.options;
    if (options->before_launch && !options->generating && raw.size > EC2_USER_DATA_LIMIT)
        diagnostics_add(loader->merge.diagnostics, SEVERITY_ERROR, "user-data-size", origin,
                        "move long scripts to the image or to S3, or gzip the whole",
                        "the userData has %zu bytes, and EC2's limit is 16 KB (%d bytes)", raw.size,
                        EC2_USER_DATA_LIMIT);
}

static void note_gpu_sign(Loader *loader, const YamlNode *node)
{
    const YamlNode *sign = loader->gpu_sign.source ? NULL : gpu_sign_find(node);
    if (sign)
        loader->gpu_sign = merge_origin(&loader->merge, sign);
}

static void load_envelope(Loader *loader, const Envelope *envelope)
{
    Merge *merge = &loader->merge;
    Origin origin = merge->document;
    loader->envelope_line = envelope->node->line;
    snap_kubelet_check_envelope(merge, envelope->node);
    note_gpu_sign(loader, envelope->node);
    if (merge->options->ret_envelope_name)
        text_replace(merge->options->ret_envelope_name, envelope->name);
    AUTO_ENVELOPE_CONTENT EnvelopeContent content = {0};
    if (!envelope_open(merge, envelope, &loader->stack_names, &content)) {
        loader->cluster.unread = true;
        return;
    }
    loader->cluster.optional |= content.supplies_cluster;

    AUTO_BUFFER Buffer data = {0};
    AUTO_PARTS Parts bare = {0};
    buffer_add(&data, content.user_data);
    loader->in_envelope = true;
    origin.line = content.family_line;
    if (content.family == AMI_FAMILY_BOOTSTRAP)
        loader->bootstrap_call = origin;
    if (node_class_take_bare(merge, content.family, content.user_data, content.origin, &bare))
        load_parts(loader, &bare);
    else
        load_source(loader, &data, content.origin);
    check_launch_size(loader, &data, content.origin);
    loader->in_envelope = false;
    loader->bootstrap_call = (Origin){0};
    origin.line = content.settings_line;
    if (content.settings && !merge->options->without_class_settings)
        spec_merge_json(merge, content.settings, origin);
}

/* Loads the one that was asked for, if the document has it. Says whether it has any. */
static bool load_envelopes(Loader *loader, const YamlNode *document, Origin origin)
{
    const LoadOptions *options = loader->merge.options;
    Envelopes found = envelopes_find(document);
    AUTO_FREE Envelope *envelopes = found.items;
    for (size_t i = 0; i < found.count; i++) {
        size_t index = loader->envelope_count++;
        origin.line = envelopes[i].node->line;
        if (index == options->envelope_index)
            load_envelope(loader, &envelopes[i]);
        else if (index == ENVELOPE_LIMIT)
            diagnostics_add(
                loader->merge.diagnostics, SEVERITY_ERROR, "limit", origin, "split the file",
                "the file has more than %d node classes or launch templates", ENVELOPE_LIMIT);
        else if (index == 1 && !options->ret_envelope_count)
            diagnostics_add(loader->merge.diagnostics, i == 0 ? SEVERITY_ERROR : SEVERITY_WARNING,
                            "unread-user-data", origin, "give each in a file of its own",
                            "this is a second node class or launch template, and only one is read");
    }
    return found.count > 0;
}

static void load_node_document(Loader *loader, const YamlNode *document)
{
    Merge *merge = &loader->merge;
    const YamlNode *kind = yaml_member(document, "kind");
    const YamlNode *version = yaml_member(document, "apiVersion");
    merge->strict = text_equal(yaml_text(kind), "GpuNode");
    merge->node_config = text_equal(yaml_text(kind), "NodeConfig");
    if (!merge->strict && !merge->node_config) {
        merge_error(merge, kind ? kind : document, "unknown-kind",
                    "start the document with apiVersion: " GPU_NODE_VERSION
                    " and kind: GpuNode, or a script with #!",
                    "this is not a GpuNode, a NodeConfig, a MIME message or a script%s%.100s",
                    yaml_text(kind) ? ": its kind is " : "", yaml_text_or_empty(kind));
        loader->cluster.unread = true;
        return;
    }
    const char *expected = merge->strict ? GPU_NODE_VERSION : NODE_CONFIG_VERSION;
    AUTO_FREE char *fix = xasprintf("write apiVersion: %s", expected);
    if (!text_equal(yaml_text(version), expected))
        merge_error(merge, version ? version : kind, "unknown-version", fix,
                    "a %s cannot have the apiVersion '%.100s'", yaml_text_or_empty(kind),
                    yaml_text_or_empty(version));
    merge_check_keys(merge, document, "the document", "apiVersion kind metadata spec status");
    const YamlNode *spec = yaml_member(document, "spec");
    if (!spec)
        return;
    note_gpu_sign(loader, spec);
    spec_merge(merge, spec);
    if (merge->node_config && merge->options->ret_node_config && spec->kind == YAML_KIND_MAP) {
        AUTO_JSON cJSON *written = yaml_to_json(spec);
        json_merge(merge->options->ret_node_config, written);
    }
}

static void load_document(Loader *loader, YamlNode *document, Origin origin)
{
    Merge *merge = &loader->merge;
    merge->document = origin;
    if (!plugin_config_is(document)) {
        load_node_document(loader, document);
    } else if (!plugin_config_merge(merge, document, false)) {
        yaml_clear(&loader->waiting_config_map);
        loader->waiting_config_map = *document;
        loader->waiting_origin = origin;
        *document = (YamlNode){0};
    }
}

/*
 * A slip on the first line ends a document there, and the syntax error comes only after it. Keeps
 * one of the two to be reported, and says whether that is the error.
 */
static bool settle_false_start(const char *text, YamlNode *documents)
{
    if (documents->count != 1 || yaml_member(documents->items, "kind") || strstr(text, "\n---"))
        return true;
    if (documents->items->kind == YAML_KIND_SCALAR && !strstr(text, "apiVersion"))
        return false;
    yaml_clear(documents);
    return true;
}

static void load_documents(Loader *loader, const char *text, Origin origin)
{
    /* Karpenter gives nodeadm's type to a #cloud-config, which then nobody reads. */
    if (text_after(text, "#cloud-config") && !strstr(text, "apiVersion")) {
        diagnostics_add(loader->merge.diagnostics, SEVERITY_WARNING, "ignored-part", origin,
                        "put it in a MIME part of the type text/cloud-config",
                        "cloud-init ignores this #cloud-config, since its part has another type");
        return;
    }
    AUTO_YAML YamlNode documents = {0};
    Origin fault = origin;
    Error err = {0};
    bool is_file = loader->merge.options->read_scripts && !loader->in_envelope;
    bool may_be_large = is_file && (manifest_may_be(text) || strstr(text, "UserData"));
    YamlUsage *usage =
        may_be_large ? &(YamlUsage){.value_limit = MANIFEST_VALUE_LIMIT} : &loader->merge.usage;
    int r = yaml_read(text, origin.line, usage, &documents, &fault.line, &err);
    if (r == -EINVAL && !settle_false_start(text, &documents))
        r = 0;
    if (is_file)
        manifest_open_lists(&documents);
    /* The object that shows it may be the one with the syntax error. */
    bool is_manifest =
        is_file && (manifest_is_for_karpenter(&documents) || (r < 0 && manifest_may_be(text)));
    loader->for_karpenter |= is_manifest;
    /* What stands beside a class beats the class's userData, wherever it stands. */
    if (is_manifest)
        manifest_put_classes_first(&documents);
    for (size_t i = 0; i < documents.count; i++) {
        YamlNode *document = &documents.items[i];
        Origin place = origin;
        place.line = document->line;
        loader->merge.document = place;
        if (is_manifest && text_equal(yaml_text(yaml_member(document, "kind")), "NodePool"))
            note_gpu_sign(loader, document);
        if ((is_manifest && manifest_is_bystander(document)) ||
            (is_file && load_envelopes(loader, document, place)))
            continue;
        if (i > 0 && !is_manifest &&
            text_equal(yaml_text(yaml_member(document, "kind")), "NodeConfig"))
            diagnostics_add(loader->merge.diagnostics, SEVERITY_WARNING, "further-document", place,
                            "give it a MIME part of its own, if nodeadm must read it too",
                            "this further YAML document is merged, though nodeadm would drop it");
        if (!may_be_large || manifest_charge(&loader->merge, document))
            load_document(loader, document, place);
        else
            loader->cluster.unread = true;
    }
    if (r < 0) {
        loader->cluster.unread = true;
        diagnostics_add(loader->merge.diagnostics, SEVERITY_ERROR, r == -E2BIG ? "limit" : "yaml",
                        fault, err.fix, "%s", err.message);
    }
}

static void add_scripts(const Parts *parts, ScriptPart **scripts, size_t *count)
{
    for (size_t i = 0; i < parts->count; i++) {
        if (parts->items[i].kind == PART_SCRIPT)
            *ARRAY_APPEND(*scripts, *count) =
                (ScriptPart){parts->items[i].text, parts->items[i].origin};
    }
}

static void load_scripts(Loader *loader, const Parts *parts)
{
    AUTO_PARTS Parts files = {0};
    AUTO_PARTS Parts commands = {0};
    for (size_t i = 0; i < parts->count; i++) {
        if (parts->items[i].kind == PART_CLOUD_CONFIG)
            cloud_config_to_scripts(&parts->items[i], &loader->merge.usage, &files, &commands);
    }
    AUTO_FREE ScriptPart *scripts = NULL;
    size_t count = 0;
    add_scripts(&files, &scripts, &count);
    add_scripts(parts, &scripts, &count);
    char call[] = "/etc/eks/bootstrap.sh\n";
    if (loader->bootstrap_call.source)
        *ARRAY_APPEND(scripts, count) = (ScriptPart){call, loader->bootstrap_call};
    add_scripts(&commands, &scripts, &count);

    AUTO_FINDINGS ScriptFindings findings = {0};
    ScriptOptions options = {.lists_left_behind = loader->merge.options->lists_left_behind,
                             .ret_effects = &loader->merge.effects};
    scripts_read(scripts, count, &options, &findings, loader->merge.diagnostics);
    loader->cluster.optional |= findings.cluster_unknown;
    if (findings.snap_use.source)
        snap_kubelet_report(&loader->merge, findings.snap_use, "this use of kubelet-eks",
                            findings.snap_use_is_certain && !loader->merge.options->generating);
    for (size_t i = 0; i < findings.fragments.count; i++) {
        const Fragment *fragment = &findings.fragments.items[i];
        if (fragment->spec)
            spec_merge_json(&loader->merge, fragment->spec, fragment->origin);
        else
            load_documents(loader, fragment->text, fragment->origin);
    }
}

/* Karpenter gives nodeadm's type to a #cloud-config too, and that is the user's as well. */
static bool is_users_node_config(const char *text)
{
    return text_after(text, "#cloud-config") ||
           (strstr(text, NODE_CONFIG_VERSION) && !strstr(text, GPU_NODE_VERSION) &&
            !text_after(text, GENERATED_MARK));
}

static void load_parts(Loader *loader, Parts *parts)
{
    Parts *handed_over = loader->merge.options->ret_cloud_init_parts;
    bool keeps_node_configs =
        handed_over && loader->merge.options->edits_class && loader->in_envelope;
    for (size_t i = 0; i < parts->count; i++) {
        Part *part = &parts->items[i];
        if (part->kind != PART_DOCUMENTS && !loader->gpu_sign.source && gpu_sign_is(part->text))
            loader->gpu_sign = part->origin;
        if (part->kind != PART_DOCUMENTS && handed_over)
            stack_text_show(&part->text, &loader->stack_names);
        /* At boot the scripts are not read, so any of them may have edited the node's files. */
        if (part->kind != PART_DOCUMENTS && !loader->merge.options->read_scripts)
            list_add(&loader->merge.effects.editing_scripts, part->text);
        if (part->kind == PART_DOCUMENTS)
            keeps_node_configs &= is_users_node_config(part->text);
        if (part->kind == PART_DOCUMENTS && !keeps_node_configs)
            load_documents(loader, part->text, part->origin);
        else if (handed_over)
            *ARRAY_APPEND(handed_over->items, handed_over->count) = (Part){
                part->kind, TAKE(part->text), part->origin, TAKE(part->type), part->is_binary};
        else if (part->kind != PART_SCRIPT && loader->merge.options->lists_left_behind)
            diagnostics_add(loader->merge.diagnostics, SEVERITY_WARNING, "left-behind",
                            part->origin, "if it is still needed, keep it as a MIME part",
                            "this part for cloud-init is left behind");
    }
    if (loader->merge.options->read_scripts && !handed_over)
        load_scripts(loader, parts);
}

static void load_source(Loader *loader, const Buffer *data, Origin start)
{
    AUTO_PARTS Parts parts = {0};
    if (!parts_split(data, start, &loader->unpacked_size, &parts, loader->merge.diagnostics))
        loader->cluster.unread = true;
    load_parts(loader, &parts);
}

/* Moves the findings so far to the caller's, without those that a stand-in has caused. */
static void hand_over_findings(Loader *loader, Diagnostics *to)
{
    Diagnostics *found = loader->merge.diagnostics;
    for (Diagnostic *each = found->items; each < found->items + found->count; each++) {
        if (loader->stack_names.count > 0)
            loader->cluster.unread |=
                stack_text_excuse(each, &loader->stack_names, !loader->merge.options->generating);
        diagnostics_add_copy(to, each);
    }
    diagnostics_clear(found);
}

/* In a template, a setting with a placeholder cannot be judged yet. */
static void validate_services(Loader *loader, const Config *config)
{
    AUTO_DIAGNOSTICS Diagnostics found = {0};
    Diagnostics *all = loader->merge.diagnostics;
    loader->merge.diagnostics = &found;
    validate_kubelet(&loader->merge, config);
    validate_containerd(&loader->merge, config);
    loader->merge.diagnostics = all;
    for (size_t i = 0; i < found.count; i++) {
        if (!loader->cluster.templated || !strstr(found.items[i].message, "${"))
            diagnostics_add_copy(all, &found.items[i]);
    }
}

static void validate(Loader *loader, cJSON *document, Config *ret, Diagnostics *diagnostics)
{
    Merge *merge = &loader->merge;
    validate_cluster(merge, &loader->cluster);
    fields_sort(merge->spec, "");
    config_open(ret, document, merge->origins);
    validate_config(merge, ret);
    validate_services(loader, ret);
    validate_scripts(merge, ret);
    validate_models(merge, ret);
    checks_validate(merge, ret);
    images_check_puller(merge, ret);
    if (merge->options->lists_left_behind)
        validate_gpu_is_named(merge, ret, loader->gpu_sign);
    for (size_t i = 0; i < merge->diagnostics->count; i++) {
        const Diagnostic *each = &merge->diagnostics->items[i];
        if (!loader->cluster.unread || !text_equal(each->code, "missing-field"))
            diagnostics_add_copy(diagnostics, each);
    }
}

bool config_load(const ConfigInputs *inputs, const LoadOptions *options, Config *ret,
                 Diagnostics *diagnostics)
{
    cJSON *document = cJSON_CreateObject();
    json_set_string(document, "apiVersion", GPU_NODE_VERSION);
    json_set_string(document, "kind", "GpuNode");
    AUTO_JSON cJSON *empty_fields = cJSON_CreateObject();
    AUTO_JSON cJSON *refused_fields = cJSON_CreateObject();
    AUTO_DIAGNOSTICS Diagnostics found = {0};
    Loader loader = {
        .merge = {options, &found, json_ensure_object(document, "spec"), cJSON_CreateObject(),
                  empty_fields, refused_fields},
        .cluster.optional = options->cluster_optional,
        .cluster.given_name = inputs->cluster_name,
    };
    for (size_t i = 0; i < inputs->count; i++) {
        Origin start = {inputs->items[i].source, .line = 1};
        load_source(&loader, &inputs->items[i].data, start);
        if (loader.envelope_count == 0 && !loader.for_karpenter && !loader.cluster.unread)
            check_launch_size(&loader, &inputs->items[i].data, start);
    }
    if (options->ret_envelope_count)
        *options->ret_envelope_count = MIN(loader.envelope_count, (size_t)ENVELOPE_LIMIT);
    /* A NodePool whose class is in another file. */
    loader.cluster.optional |= loader.for_karpenter && loader.envelope_count == 0;
    loader.merge.document = loader.waiting_origin;
    if (loader.waiting_config_map.kind == YAML_KIND_MAP)
        (void)plugin_config_merge(&loader.merge, &loader.waiting_config_map, true);
    yaml_clear(&loader.waiting_config_map);

    const cJSON *override = NULL;
    cJSON_ArrayForEach (override, options->overrides)
        spec_merge_json(&loader.merge, override, (Origin){.source = override->string});

    spec_finish(&loader.merge);
    if (!options->keep_imds_labels)
        labels_resolve(&loader.merge);
    loader.cluster.start = (Origin){inputs->count ? inputs->items[0].source : NULL,
                                    .line = loader.envelope_count > 1 ? loader.envelope_line : 1};
    loader.cluster.templated = loader.stack_names.count > 0;
    hand_over_findings(&loader, diagnostics);
    stack_text_show_json(loader.merge.spec, &loader.stack_names);
    stack_text_show_json(loader.merge.origins, &loader.stack_names);
    stack_text_show_json(options->ret_node_config, &loader.stack_names);
    list_clear(&loader.stack_names);
    validate(&loader, document, ret, diagnostics);
    merge_clear(&loader.merge);
    return !diagnostics_first_error(diagnostics);
}

bool config_has_scripts(const Buffer *user_data)
{
    AUTO_DIAGNOSTICS Diagnostics ignored = {0};
    AUTO_PARTS Parts parts = {0};
    size_t unpacked_size = 0;
    (void)parts_split(user_data, (Origin){.line = 1}, &unpacked_size, &parts, &ignored);
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.items[i].kind != PART_DOCUMENTS)
            return true;
    }
    return false;
}

void config_inputs_add(ConfigInputs *inputs, const char *source, const void *data, size_t size)
{
    ConfigInput *input = ARRAY_APPEND(inputs->items, inputs->count);
    input->source = xstrdup(source);
    buffer_append(&input->data, data, size);
}

void config_inputs_clear(ConfigInputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        free(inputs->items[i].source);
        buffer_clear(&inputs->items[i].data);
    }
    free(inputs->items);
    *inputs = (ConfigInputs){0};
}
