#include "format/template.h"

#include <stdio.h>

#include "base/text.h"
#include "format/yaml.h"

const char *template_text(const char *path)
{
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        if (text_equal(file->path, path))
            return file->text;
    }
    fprintf(stderr, "gpuboot: bug: there is no template %s\n", path);
    abort();
}

static const char *find_value(const char *name, const TemplateValue *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(values[i].name, name))
            return values[i].text ? values[i].text : "";
    }
    fprintf(stderr, "gpuboot: bug: a template has no value for {{%s}}\n", name);
    abort();
}

char *template_render(const char *path, const TemplateValue *values, size_t count)
{
    const char *rest = template_text(path), *opening, *closing;
    Buffer out = {0};

    while ((opening = strstr(rest, "{{")) && (closing = strstr(opening, "}}"))) {
        AUTO_FREE char *name = xstrndup(opening + 2, (size_t)(closing - opening - 2));
        buffer_append(&out, rest, (size_t)(opening - rest));
        buffer_add(&out, find_value(name, values, count));
        rest = closing + 2;
    }
    buffer_add(&out, rest);
    return buffer_take(&out);
}

cJSON *template_tree(const char *path)
{
    AUTO_YAML YamlNode documents = {0};
    Error err = {0};
    int line = 0;
    if (yaml_read(template_text(path), 1, &(YamlUsage){0}, &documents, &line, &err) < 0)
        abort();
    return yaml_to_json(documents.items);
}
