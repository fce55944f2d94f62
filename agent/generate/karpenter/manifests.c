#include "generate/karpenter/manifests.h"

#include "config/manifest.h"
#include "config/unwrap.h"
#include "format/json_text.h"
#include "format/yaml_rewrite.h"
#include "generate/karpenter/changes.h"
#include "generate/karpenter/karpenter.h"

static void add_objects(Manifests *manifests, const YamlNode *nodes, cJSON *list,
                        const char *source)
{
    cJSON *object = list->child;
    for (const YamlNode *node = nodes->items; node < nodes->items + nodes->count; node++) {
        if (manifest_list_items(node))
            add_objects(manifests, manifest_list_items(node), json_member(object, "items"), source);
        else
            *ARRAY_APPEND(manifests->items, manifests->count) =
                (Manifest){node, object, list, {source, .line = node->line}};
        object = object->next;
    }
}

bool manifests_read(const ConfigInput *input, Manifests *ret)
{
    Error ignored = {0};
    size_t unpacked_size = 0;
    int line = 0;
    buffer_append(&ret->text, buffer_text(&input->data), input->data.size);
    if (unwrap_encodings(&ret->text, &unpacked_size, &ignored) < 0 ||
        strlen(buffer_text(&ret->text)) != ret->text.size)
        return false;
    /* Files that are joined may differ, and the first is the one in Git. */
    const char *text = buffer_text(&ret->text);
    ret->had_crlf = text_after(text + strcspn(text, "\r\n"), "\r\n");
    unwrap_line_ends(&ret->text);
    (void)unwrap_margin(&ret->text);
    AUTO_FREE char *from_json = json_text_as_yaml(buffer_text(&ret->text));
    if (from_json) {
        ret->json = buffer_take(&ret->text);
        buffer_add(&ret->text, from_json);
    }
    /* kubectl ends the last line too, which matters if it is in a block of text. */
    if (!text_ends_with(buffer_text(&ret->text), "\n"))
        buffer_add_char(&ret->text, '\n');
    YamlUsage usage = {.value_limit = MANIFEST_VALUE_LIMIT};
    if (yaml_read(buffer_text(&ret->text), 1, &usage, &ret->documents, &line, &ignored) < 0)
        return false;

    ret->wanted = yaml_to_json(&ret->documents);
    ret->added = cJSON_CreateArray();
    add_objects(ret, &ret->documents, ret->wanted, input->source);
    for (size_t i = 0; i < ret->count; i++) {
        if (manifest_is_karpenters(ret->items[i].node))
            return true;
    }
    return false;
}

bool manifest_has_kind(const Manifest *manifest, const char *kind)
{
    return text_equal(json_string(manifest->object, "kind"), kind);
}

void manifests_remove(Manifests *manifests, Manifest *manifest)
{
    if (manifest->list == manifests->wanted)
        cJSON_ReplaceItemViaPointer(manifest->list, TAKE(manifest->object), cJSON_CreateNull());
    else
        cJSON_Delete(cJSON_DetachItemViaPointer(manifest->list, TAKE(manifest->object)));
}

static void add_documents(const cJSON *documents, Buffer *text)
{
    AUTO_JSON cJSON *objects = cJSON_CreateArray();
    const cJSON *document = NULL;
    cJSON_ArrayForEach (document, documents) {
        if (!cJSON_IsNull(document))
            cJSON_AddItemToArray(objects, cJSON_Duplicate(document, true));
    }
    karpenter_format(objects, text);
}

static char *with_crlf(const char *text)
{
    Buffer result = {0};
    for (; *text; text++) {
        if (*text == '\n')
            buffer_add_char(&result, '\r');
        buffer_add_char(&result, *text);
    }
    return buffer_take(&result);
}

static void list_changes(const Manifests *manifests, StringList *ret)
{
    for (size_t i = 0; i < manifests->count; i++) {
        AUTO_JSON cJSON *before = yaml_to_json(manifests->items[i].node);
        changes_describe(before, manifests->items[i].object, ret);
    }
    const cJSON *object = NULL;
    cJSON_ArrayForEach (object, manifests->added)
        changes_describe(NULL, object, ret);
}

char *manifests_write(const Manifests *manifests, StringList *ret_changes, Diagnostics *diagnostics)
{
    const char *old_text = buffer_text(&manifests->text);
    AUTO_BUFFER Buffer text = {0};
    AUTO_JSON cJSON *rewritten = cJSON_CreateArray();
    list_changes(manifests, ret_changes);
    /* kubectl takes a file that starts with a brace for JSON, and would stop at the first "---". */
    if (ret_changes->count > 0 && old_text[strspn(old_text, " \n")] == '{') {
        add_documents(manifests->wanted, &text);
    } else if (ret_changes->count == 0 && manifests->json) {
        buffer_add(&text, manifests->json);
    } else {
        AUTO_FREE char *edited =
            yaml_rewrite(old_text, &manifests->documents, manifests->wanted, rewritten);
        buffer_add(&text, edited);
    }
    add_documents(manifests->added, &text);

    const cJSON *line = NULL;
    cJSON_ArrayForEach (line, rewritten)
        diagnostics_add(diagnostics, SEVERITY_WARNING, "rewritten",
                        (Origin){manifests->items[0].origin.source, .line = line->valueint},
                        "copy its comments back from the original",
                        "this document cannot be changed in place, so it is written anew: every "
                        "value stays, but its comments and anchors do not");
    return manifests->had_crlf ? with_crlf(buffer_text(&text)) : buffer_take(&text);
}

void manifests_clear(Manifests *manifests)
{
    free(manifests->items);
    free(manifests->json);
    cJSON_Delete(manifests->added);
    cJSON_Delete(manifests->wanted);
    buffer_clear(&manifests->text);
    yaml_clear(&manifests->documents);
}
