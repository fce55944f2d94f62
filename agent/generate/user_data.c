#include "generate/user_data.h"

#include "base/utf8.h"
#include "base/words.h"
#include "catalog/gpu_types.h"
#include "format/template.h"
#include "format/yaml_rewrite.h"
#include "generate/node_config.h"
#include "net/url.h"

/* Karpenter writes every message anew with this boundary, and keeps only each Content-Type. */
#define DELIMITER "--//"
/* The part that Karpenter or EKS adds, without the labels and taints. Most of it is the CA. */
#define ADDED_PART_SIZE 2560
#define ADDED_TAINT_SIZE 48
/* How the take-over script of any release is told, so that a new one replaces it. */
#define TAKE_OVER_MARK "\n# Takes a stock EKS image over from nodeadm."

static void add_variable(Buffer *script, const char *prefix, const char *name, const char *value)
{
    AUTO_FREE char *quoted = words_quote_for_shell(value);
    buffer_printf(script, "%s%s=%s\n", prefix, name, quoted);
}

/* EC2's 16 KB are the user's, so the script goes without its margins and comments. */
static void add_lean_script(Buffer *script, const char *text)
{
    AUTO_LIST StringList lines = {0};
    list_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(lines.items[i]);
        if (*line != '#' || text_after(line, &TAKE_OVER_MARK[1]))
            buffer_printf(script, "%s\n", line);
    }
}

static char *take_over_script(const Config *config)
{
    AUTO_FREE char *shown_url = url_loggable(config->pool.take_over_url);
    Buffer script = {0};
    buffer_add(&script, "#!/bin/bash\n");
    add_variable(&script, "", "url", config->pool.take_over_url);
    add_variable(&script, "", "shown_url", shown_url);
    add_variable(&script, "", "sha256", config->pool.take_over_sha256);

    const cJSON *environment = json_member(config->instance.environment, "default");
    const cJSON *variable = NULL;
    cJSON_ArrayForEach (variable, environment) {
        if (variable_affects_calls(variable->string))
            add_variable(&script, "export ", variable->string, variable->valuestring);
    }
    add_lean_script(&script, template_text("templates/take-over.sh"));
    return buffer_take(&script);
}

static void check_tarball(const Recipe *recipe, UserDataMerger merger)
{
    const PoolConfig *pool = &recipe->config.pool;
    const char *misfit = NULL;
    size_t misfits = 0;
    if (!recipe->names_types && (merger == MERGED_BY_ANYBODY || recipe->edits_class))
        return;
    for (size_t i = pool->instance_types.count; i-- > 0;) {
        const char *type = pool->instance_types.items[i];
        if (strstr(pool->take_over_url,
                   instance_type_is_arm(type) ? "-x86_64.tar" : "-aarch64.tar")) {
            misfit = type;
            misfits++;
        }
    }
    if (misfit && misfits == pool->instance_types.count)
        recipe_error(recipe, "pool.takeOver.url", "conflict",
                     instance_type_is_arm(misfit) ? "name the aarch64 tarball"
                                                  : "name the x86_64 tarball, or an arm64 type",
                     "this tarball is not for the CPU of a %s", misfit);
    else if (misfit)
        recipe_warning(recipe, "pool.takeOver.url", "conflict",
                       "give the NodePool a requirement on kubernetes.io/arch",
                       "this tarball is not for the CPU of a %s, which the pool may launch too",
                       misfit);
}

static void add_part(Parts *parts, PartKind kind, const char *type, const char *text, Origin origin)
{
    *ARRAY_APPEND(parts->items, parts->count) =
        (Part){kind, xstrdup(text), origin, .type = xstrdup(type)};
}

static char *join_parts(const Parts *parts)
{
    Buffer message = {0};
    buffer_add(&message, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n");
    for (const Part *part = parts->items; part < parts->items + parts->count; part++) {
        buffer_printf(&message, DELIMITER "\nContent-Type: %s\n\n%s", part->type, part->text);
        /* The line end before a delimiter is not part of the text, so the last line needs its own.
         */
        while (!text_ends_with(message.data, "\n\n"))
            buffer_add_char(&message, '\n');
    }
    buffer_add(&message, DELIMITER "--\n");
    return buffer_take(&message);
}

static const char *flaw_of(const Part *part)
{
    if (part->is_binary)
        return "binary data";
    if (!utf8_is_valid(part->text))
        return "text that is not UTF-8";
    if (text_after(part->text, DELIMITER) || strstr(part->text, "\n" DELIMITER))
        return "a line that starts with " DELIMITER;
    return NULL;
}

static void add_cloud_init_part(const Recipe *recipe, Parts *parts, const Part *part)
{
    const char *flaw = flaw_of(part);
    if (part->type && !text_is_ascii(part->type))
        diagnostics_add(recipe->diagnostics, SEVERITY_ERROR, "mime", part->origin,
                        "type that header again, such as 'Content-Type: text/x-shellscript'",
                        "the Content-Type of this part has a character that is not ASCII");
    else if (flaw)
        diagnostics_add(recipe->diagnostics, SEVERITY_ERROR, "mime", part->origin,
                        "keep that in base64, and decode it in the script",
                        "this part has %s, which would not survive in MIME", flaw);
    else if (part->kind != PART_DOCUMENTS && !text_is_ascii(part->text))
        diagnostics_add(recipe->diagnostics, SEVERITY_WARNING, "not-ascii", part->origin,
                        "if they matter, write them as escapes, such as $'\\u00e9'",
                        "cloud-init garbles the characters of this part that are not ASCII");
    add_part(parts, part->kind,
             part->type                     ? part->type
             : part->kind == PART_DOCUMENTS ? NODEADM_TYPE
             : text_after(part->text, "#!") ? "text/x-shellscript"
                                            : "text/plain",
             part->text, part->origin);
}

/* The merger's part comes later and has a maxPods of its own, but a flag beats any field. */
static void hold_max_pods(cJSON *document)
{
    cJSON *kubelet = json_at(document, "spec.kubelet");
    AUTO_LIST StringList flags = {0};
    if (!json_member(kubelet, "maxPods"))
        return;
    json_strings(kubelet, "flags", &flags);
    list_printf(&flags, "--max-pods=%lld", (long long)json_int(kubelet, "maxPods", 0));
    json_set(kubelet, "flags", json_from_list(&flags));
}

static size_t added_part_size(const KubeletConfig *kubelet)
{
    size_t size = ADDED_PART_SIZE;
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, kubelet->labels)
        size += cJSON_IsString(label) ? strlen(label->string) + strlen(label->valuestring) + 2 : 0;
    for (size_t i = 0; i < kubelet->taints.count; i++) {
        AUTO_FREE char *taint = taint_format(&kubelet->taints.items[i]);
        size += strlen(taint) + ADDED_TAINT_SIZE;
    }
    return size;
}

static void check_size(const Recipe *recipe, size_t size, UserDataMerger merger)
{
    const char *fix = "move long scripts and settings to the AMI or to S3";
    size_t added = merger == MERGED_BY_NOBODY ? 0 : added_part_size(&recipe->config.kubelet);
    if (size > EC2_USER_DATA_LIMIT)
        diagnostics_add(recipe->diagnostics, SEVERITY_ERROR, "user-data-size", (Origin){0}, fix,
                        "the userData would have %zu bytes, and EC2's limit is 16 KB (%d bytes)",
                        size, EC2_USER_DATA_LIMIT);
    else if (size + added > EC2_USER_DATA_LIMIT)
        diagnostics_add(recipe->diagnostics,
                        merger == MERGED_BY_ANYBODY ? SEVERITY_WARNING : SEVERITY_ERROR,
                        "user-data-size", (Origin){0}, fix,
                        "the userData has %zu bytes, and the %zu or so that Karpenter or a managed "
                        "node group adds take it past EC2's limit of 16 KB",
                        size, added);
}

static char *format_document(const cJSON *document, const char *old_text)
{
    AUTO_YAML YamlNode old = {0};
    if (!old_text || yaml_read(old_text, 1, &(YamlUsage){0}, &old, &(int){0}, &(Error){0}) < 0 ||
        old.count != 1)
        return yaml_format(document);
    AUTO_JSON cJSON *wanted = cJSON_CreateArray();
    AUTO_JSON cJSON *rewritten = cJSON_CreateArray();
    cJSON_AddItemToArray(wanted, cJSON_Duplicate(document, true));
    return yaml_rewrite(old_text, &old, wanted, rewritten);
}

static void add_document(Parts *parts, const char *type, const char *mark, const cJSON *document,
                         const char *old_text)
{
    if (!document || !json_member(document, "spec")->child)
        return;
    AUTO_FREE char *yaml = format_document(document, old_text);
    AUTO_FREE char *text = xasprintf("%s%s", mark, yaml);
    add_part(parts, PART_DOCUMENTS, type, text, (Origin){0});
}

void user_data_parts(const Recipe *recipe, UserDataMerger merger, Parts *ret)
{
    /* It comes first, so that the other scripts find gpuboot as nodeadm and bootstrap.sh. */
    if (recipe->config.pool.take_over_url) {
        AUTO_FREE char *script = take_over_script(&recipe->config);
        check_tarball(recipe, merger);
        add_cloud_init_part(
            recipe, ret,
            &(Part){PART_SCRIPT, script, .origin = recipe_origin(recipe, "pool.takeOver.url")});
    }
    Launch launch = {.on_stock_ami = recipe->config.pool.take_over_url != NULL,
                     .may_add_cluster = merger != MERGED_BY_NOBODY};
    for (size_t i = 0; i < recipe->cloud_init_parts.count; i++) {
        const Part *part = &recipe->cloud_init_parts.items[i];
        bool takes_over = strstr(part->text, TAKE_OVER_MARK);
        launch.on_stock_ami |= takes_over;
        launch.script_sets_proxy |= !takes_over && (strcasestr(part->text, "https_proxy=") ||
                                                    strcasestr(part->text, "http_proxy="));
        if (!recipe->config.pool.take_over_url || !takes_over)
            add_cloud_init_part(recipe, ret, part);
    }

    AUTO_JSON cJSON *document = cJSON_Duplicate(recipe->document, true);
    if (merger == MERGED_BY_NODE_GROUP || merger == MERGED_BY_ANYBODY)
        hold_max_pods(document);
    AUTO_JSON cJSON *node_config = node_config_split_off(recipe, &launch, document);
    add_document(ret, NODEADM_TYPE, recipe->edits_class ? GENERATED_MARK : "", node_config, NULL);
    add_document(ret, GPUBOOT_TYPE, "", document, recipe->document_text);
    AUTO_FREE char *message = join_parts(ret);
    check_size(recipe, strlen(message), merger);
}

char *user_data_make(const Recipe *recipe, UserDataMerger merger)
{
    AUTO_PARTS Parts parts = {0};
    user_data_parts(recipe, merger, &parts);
    return join_parts(&parts);
}
