#include "image/containerd/config_file.h"

#include "base/file.h"
#include "format/toml.h"
#include "types/containerd_schema.h"

static void add_imports(const char *path, const cJSON *table, StringList *pending)
{
    AUTO_FREE char *directory = path_parent(path);
    AUTO_LIST StringList imports = {0};
    json_strings(table, "imports", &imports);
    for (size_t i = 0; i < imports.count; i++) {
        if (imports.items[i][0] == '/')
            file_find(pending, "%s", imports.items[i]);
        else
            file_find(pending, "%s/%s", directory, imports.items[i]);
    }
}

cJSON *containerd_config_read(const char *path)
{
    cJSON *merged = cJSON_CreateObject();
    AUTO_LIST StringList pending = {0};
    AUTO_LIST StringList loaded = {0};
    list_add(&pending, path);
    for (size_t i = 0; i < pending.count; i++) {
        AUTO_FREE char *real_path = realpath(pending.items[i], NULL);
        AUTO_BUFFER Buffer text = {0};
        Error ignored = {0};
        const char *identity = real_path ? real_path : pending.items[i];
        if (list_contains(&loaded, identity) ||
            file_read(pending.items[i], TOML_SIZE_LIMIT, &text, &ignored) < 0)
            continue;
        list_add(&loaded, identity);
        AUTO_JSON cJSON *table = containerd_parse(buffer_text(&text));
        json_merge(merged, table);
        add_imports(pending.items[i], table, &pending);
    }
    containerd_migrate(merged);
    return merged;
}
