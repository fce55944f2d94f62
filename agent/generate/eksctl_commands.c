/*
 * eksctl makes a script of each preBootstrapCommand by putting "#!/bin/bash" before it, and reads
 * overrideBootstrapCommand as one NodeConfig. It has no field for any other part.
 */
#include "generate/eksctl_commands.h"

#include "base/codec.h"
#include "base/spelling.h"
#include "format/yaml.h"
#include "generate/user_data.h"
#include "types/paths.h"

/* It sorts first, so that any other file there wins, as it would over the userData. */
#define DOCUMENT_PATH GPUBOOT_CONFIG_DIRECTORY "/00-eksctl.yaml"
/* The NodeConfig that eksctl or EKS adds, without the group's labels and taints. */
#define ADDED_PART_SIZE 2560
/* A boundary of 60 characters, the headers and the line for bash. */
#define PART_OVERHEAD 160

static void add_here_document(Buffer *script, const char *command, const char *text)
{
    AUTO_BUFFER Buffer end = {0};
    buffer_add(&end, "END");
    for (unsigned number = 1; strstr(text, end.data); number++) {
        buffer_clear(&end);
        buffer_printf(&end, "END_%u", number);
    }
    buffer_printf(script, "%s <<'%s'\n%s%s%s\n", command, end.data, text,
                  text_ends_with(text, "\n") ? "" : "\n", end.data);
}

static char *document_writer(const char *document)
{
    Buffer script = {0};
    buffer_add(&script, "mkdir -p " GPUBOOT_CONFIG_DIRECTORY "\numask 077\n");
    /* cloud-init garbles whatever in a script is not ASCII. */
    AUTO_FREE char *encoded =
        text_is_ascii(document) ? NULL : base64_encode(document, strlen(document));
    add_here_document(&script, encoded ? "base64 -d >" DOCUMENT_PATH : "cat >" DOCUMENT_PATH,
                      encoded ? encoded : document);
    return buffer_take(&script);
}

/* What to write in place of a first line that asks for bash; NULL if it asks for anything else. */
static char *restate_first_line(const char *script)
{
    AUTO_FREE char *line = xstrndup(script + 2, strcspn(script + 2, "\n"));
    AUTO_LIST StringList words = {0};
    list_split(&words, line, " \t");
    if (words.count == 2 && text_ends_with(words.items[0], "/env"))
        return text_equal(words.items[1], "bash") ? xstrdup("") : NULL;
    if (words.count == 0 || words.count > 2 ||
        !spelling_is_listed("/bin/bash /usr/bin/bash", words.items[0]))
        return NULL;
    if (words.count == 1)
        return xstrdup("");
    const char *flags = text_after(words.items[1], "-");
    return flags && *flags && !flags[strspn(flags, "euvx")] ? xasprintf("set -%s\n", flags) : NULL;
}

static char *command_of(const char *text)
{
    const char *start = text + strspn(text, " \t\n");
    if (!text_after(start, "#!"))
        return xstrdup(text);
    AUTO_FREE char *opening = restate_first_line(start);
    const char *line_end = strchr(start, '\n');
    if (opening)
        return xasprintf("%s%s", opening, line_end ? line_end + 1 : "");

    /* Beside the command's own file, since /tmp may be mounted noexec. */
    Buffer script = {0};
    buffer_add(&script, "script=$(mktemp \"$0.XXXXXX\") || exit\ntrap 'rm -f \"$script\"' EXIT\n");
    add_here_document(&script, "cat >\"$script\"", start);
    buffer_add(&script, "chmod 700 \"$script\" && \"$script\"\n");
    return buffer_take(&script);
}

/* cloud-init goes by such a first line, also in a part that has a script's type. */
static bool runs_once_as_a_script(const Part *part)
{
    const char *start = part->text + strspn(part->text, " \t\n");
    return part->kind == PART_SCRIPT &&
           spelling_is_listed("text/x-shellscript text/plain", part->type) &&
           !text_after(start, "#cloud-") && !text_after(start, "#include") &&
           !text_after(start, "## template:");
}

/* eksctl keeps only the fields of the nodeadm that it was built with. */
static void check_node_config(const Recipe *recipe, const char *text)
{
    static const struct {
        const char *path;
        const char *since;
    } late_fields[] = {
        {"instance.localStorage.mountPath", "0.215"},
        {"instance.localStorage.disabledMounts", "0.215"},
        {"instance.environment", "0.224"},
        {"instance.network", "0.224"},
        {"kubelet.maxPodsExpression", "0.224"},
    };
    AUTO_YAML YamlNode documents = {0};
    YamlUsage usage = {0};
    Error ignored = {0};
    int line = 0;
    if (yaml_read(text, 1, &usage, &documents, &line, &ignored) < 0)
        return;
    AUTO_JSON cJSON *spec = yaml_to_json(yaml_member(documents.items, "spec"));
    for (size_t i = 0; i < ARRAY_SIZE(late_fields); i++) {
        if (json_at(spec, late_fields[i].path))
            recipe_warning(recipe, late_fields[i].path, "left-out",
                           "see that 'eksctl version' is that or later",
                           "eksctl drops %s without a word before its version %s",
                           late_fields[i].path, late_fields[i].since);
    }
}

static size_t size_of_marks(const cJSON *group, const char *key)
{
    AUTO_FREE char *text = json_member(group, key) ? json_compact(json_member(group, key)) : NULL;
    return text ? strlen(text) : 0;
}

static void check_size(const Recipe *recipe, const StringList *commands, const cJSON *group)
{
    const char *node_config = json_string(group, "overrideBootstrapCommand");
    size_t size = ADDED_PART_SIZE + size_of_marks(group, "labels") + size_of_marks(group, "taints");
    if (node_config)
        size += PART_OVERHEAD + strlen(node_config);
    for (size_t i = 0; i < commands->count; i++)
        size += PART_OVERHEAD + strlen(commands->items[i]);
    if (size > EC2_USER_DATA_LIMIT && !diagnostics_first_error(recipe->diagnostics))
        diagnostics_add(recipe->diagnostics, SEVERITY_ERROR, "user-data-size", (Origin){0},
                        "join the scripts into one, or move long ones to the AMI or to S3",
                        "eksctl would build a userData of about %zu bytes, and EC2's limit is "
                        "16 KB (%d bytes)",
                        size, EC2_USER_DATA_LIMIT);
}

void eksctl_commands_set(const Recipe *recipe, cJSON *group)
{
    AUTO_PARTS Parts parts = {0};
    AUTO_LIST StringList commands = {0};
    const char *node_config = NULL;
    user_data_parts(recipe, MERGED_BY_NODE_GROUP, &parts);

    /* The GpuNode goes first, since any of the scripts may start the boot. */
    for (const Part *part = parts.items; part < parts.items + parts.count; part++) {
        if (text_equal(part->type, GPUBOOT_TYPE))
            list_adopt(&commands, document_writer(part->text));
        else if (part->kind == PART_DOCUMENTS)
            node_config = part->text;
    }
    for (const Part *part = parts.items; part < parts.items + parts.count; part++) {
        if (runs_once_as_a_script(part))
            list_adopt(&commands, command_of(part->text));
        else if (part->kind != PART_DOCUMENTS)
            diagnostics_add(recipe->diagnostics, SEVERITY_ERROR, "not-supported", part->origin,
                            "write it as a script that starts with #!, or use generate "
                            "launch-template",
                            "eksctl takes only scripts that run once, and this part is for "
                            "another of cloud-init's handlers");
    }
    if (!recipe->config.wait_for_scripts)
        recipe_warning(recipe, "waitForScripts", "no-effect",
                       "start long work in the background, with systemd-run",
                       "under eksctl a script writes the GpuNode, so the boot waits for the "
                       "scripts in spite of waitForScripts");

    if (commands.count > 0)
        json_set(group, "preBootstrapCommands", json_from_list(&commands));
    json_set_string(group, "overrideBootstrapCommand", node_config);
    if (node_config)
        check_node_config(recipe, node_config);
    check_size(recipe, &commands, group);
}
