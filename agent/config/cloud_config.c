#include "config/cloud_config.h"

#include "base/words.h"
#include "config/unwrap.h"

#define HEREDOC_END "END_OF_WRITE_FILES_CONTENT"

static void add_quoted(Buffer *script, const char *word)
{
    AUTO_FREE char *quoted = words_quote_for_shell(word);
    buffer_printf(script, "%s ", quoted);
}

static void add_script(Parts *parts, Buffer *script, Origin origin, int line)
{
    origin.line = line;
    *ARRAY_APPEND(parts->items, parts->count) =
        (Part){PART_SCRIPT, buffer_take(script), .origin = origin};
}

static void restate_file(const YamlNode *file, Origin origin, size_t *unpacked_size, Parts *ret)
{
    const char *path = yaml_text(yaml_member(file, "path"));
    const YamlNode *content = yaml_member(file, "content");
    if (!path || !yaml_text(content))
        return;
    AUTO_BUFFER Buffer text = {0};
    Error ignored = {0};
    buffer_add(&text, content->text);
    const char *encoding = yaml_text_or_empty(yaml_member(file, "encoding"));
    if (strstr(encoding, "64"))
        (void)unwrap_base64(&text);
    if (*encoding && unwrap_encodings(&text, unpacked_size, &ignored) < 0)
        return;

    AUTO_BUFFER Buffer script = {0};
    bool appends = false;
    (void)yaml_bool(yaml_member(file, "append"), &appends);
    buffer_add(&script, appends ? "cat >>" : "cat >");
    add_quoted(&script, path);
    buffer_printf(&script, "<<'" HEREDOC_END "'\n%s\n" HEREDOC_END "\n", buffer_text(&text));
    add_script(ret, &script, origin, content->line);
}

static void restate_commands(const YamlNode *list, Origin origin, Parts *ret)
{
    if (!list || list->kind != YAML_KIND_LIST || list->count == 0)
        return;
    AUTO_BUFFER Buffer script = {0};
    for (const YamlNode *item = list->items; item < list->items + list->count; item++) {
        for (size_t i = 0; i < item->count; i++)
            add_quoted(&script, item->items[i].text ? item->items[i].text : "");
        buffer_printf(&script, "%s\n", item->text ? item->text : "");
    }
    add_script(ret, &script, origin, list->items[0].line);
}

static void restate_swapon(const char *path, Origin origin, int line, Parts *ret)
{
    AUTO_BUFFER Buffer script = {0};
    buffer_add(&script, "swapon ");
    add_quoted(&script, path);
    add_script(ret, &script, origin, line);
}

static void restate_swap(const YamlNode *swap, Origin origin, Parts *ret)
{
    const char *size = yaml_text(yaml_member(swap, "size"));
    const char *path = yaml_text(yaml_member(swap, "filename"));
    if (size && !text_equal(size, "0"))
        restate_swapon(path ? path : "/swap.img", origin, swap->line, ret);
}

/* Each entry has the fields of a line of fstab. */
static void restate_mounts(const YamlNode *mounts, Origin origin, Parts *ret)
{
    for (size_t i = 0; mounts && i < mounts->count; i++) {
        const YamlNode *entry = &mounts->items[i];
        if (entry->count < 3 || !text_equal(yaml_text(&entry->items[2]), "swap") ||
            (entry->count > 3 && strstr(yaml_text_or_empty(&entry->items[3]), "noauto")))
            continue;
        restate_swapon(yaml_text_or_empty(entry->items), origin, entry->line, ret);
    }
}

void cloud_config_to_scripts(const Part *part, YamlUsage *usage, Parts *files, Parts *commands)
{
    AUTO_YAML YamlNode documents = {0};
    Error ignored = {0};
    int line = 0;
    size_t unpacked_size = 0;
    /* Its mistakes are cloud-init's to report. */
    if (yaml_read(part->text, part->origin.line, usage, &documents, &line, &ignored) < 0 ||
        documents.count == 0)
        return;

    const YamlNode *written = yaml_member(documents.items, "write_files");
    restate_commands(yaml_member(documents.items, "bootcmd"), part->origin, files);
    for (size_t i = 0; written && i < written->count; i++)
        restate_file(&written->items[i], part->origin, &unpacked_size, files);
    restate_swap(yaml_member(documents.items, "swap"), part->origin, files);
    restate_mounts(yaml_member(documents.items, "mounts"), part->origin, files);
    restate_commands(yaml_member(documents.items, "runcmd"), part->origin, commands);
}
