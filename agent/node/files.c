#include "node/files.h"

#include "base/file.h"
#include "format/template.h"
#include "net/service.h"

NodeFile *node_files_add(NodeFiles *files, NodeFileKind kind, const char *path, char *content)
{
    NodeFile *file = ARRAY_APPEND(files->items, files->count);
    *file = (NodeFile){kind, xstrdup(path), content, .mode = 0644};
    return file;
}

NodeFile *node_files_add_json(NodeFiles *files, const char *path, const cJSON *json)
{
    return node_files_add(files, NODE_FILE_JSON, path, json_format(json));
}

void node_files_add_unit(NodeFiles *files, const char *path, const char *template, const char *name,
                         const char *program)
{
    AUTO_FREE char *quoted = unit_quote(program);
    node_files_add(files, NODE_FILE_TEXT, path,
                   template_render(template, &(TemplateValue){name, quoted}, 1));
}

NodeFile *node_files_find(const NodeFiles *files, const char *path)
{
    for (size_t i = 0; i < files->count; i++) {
        if (text_equal(files->items[i].path, path))
            return &files->items[i];
    }
    return NULL;
}

static bool means_the_same(const char *path, const char *content)
{
    AUTO_JSON cJSON *present = NULL;
    AUTO_JSON cJSON *wanted = cJSON_Parse(content);
    Error ignored = {0};
    return json_read_file(path, &present, &ignored) == 0 && json_equal(present, wanted);
}

static int write_one(const NodeFile *file, const char *path, Error *err)
{
    if (file->kind == NODE_FILE_LINK)
        return file_link(path, file->content, err);
    if (file->kind == NODE_FILE_ABSENT)
        return file_remove(path, err);
    if (file->kind == NODE_FILE_ABSENT_IF_OURS) {
        AUTO_FREE char *text = file_read_text(path);
        return text && text_after(text, WRITTEN_BY_GPUBOOT) ? file_remove(path, err) : 0;
    }
    if (file->kind == NODE_FILE_JSON && means_the_same(path, file->content))
        return 0;
    return file_write_text(path, file->content, file->mode, err);
}

int node_files_write(const NodeFiles *files, const char *root, Error *err)
{
    int changed = 0;
    for (const NodeFile *file = files->items; file < files->items + files->count; file++) {
        AUTO_FREE char *path = path_under(root, file->path);
        int r = file->kept ? 0 : write_one(file, path, err);
        if (r < 0)
            return error_default_fix(err, "run as root, on a disk that has room");
        changed += r > 0;
    }
    return changed;
}

int node_files_bring_up(const NodeFiles *files, const char *unit, int64_t deadline_ms, Error *err)
{
    AUTO_LIST StringList paths = {0};
    for (size_t i = 0; i < files->count; i++)
        list_add(&paths, files->items[i].path);
    return service_bring_up(unit, &paths, deadline_ms, err);
}

void node_files_clear(NodeFiles *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].path);
        free(files->items[i].content);
    }
    free(files->items);
    *files = (NodeFiles){0};
}

char *unit_quote(const char *text)
{
    Buffer quoted = {0};
    buffer_add_char(&quoted, '"');
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            buffer_printf(&quoted, "\\x%02x", *text);
        else if (*text == '%')
            buffer_add(&quoted, "%%");
        else
            buffer_printf(&quoted, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    }
    buffer_add_char(&quoted, '"');
    return buffer_take(&quoted);
}
