#include "config/pool_tags.h"

#include <strings.h>

#define KEY_LIMIT 128
#define VALUE_LIMIT 256
/* EC2 takes 50, and the launcher adds some of its own. */
#define TAG_LIMIT 40

/* EC2 counts characters, not bytes. */
static size_t length_of(const char *text)
{
    size_t length = 0;
    for (; *text; text++)
        length += ((unsigned char)*text & 0xc0) != 0x80;
    return length;
}

static void read_tag(Merge *merge, const Field *field, const YamlNode *tag)
{
    const char *value = yaml_text_or_empty(tag);
    if (!*tag->key || length_of(tag->key) > KEY_LIMIT || length_of(value) > VALUE_LIMIT) {
        merge_error(merge, tag, "invalid-value",
                    "give it a key of 1 to 128 characters, and a value of up to 256",
                    "EC2 refuses the tag '%.200s' for its length", tag->key);
    } else if (strncasecmp(tag->key, "aws:", 4) == 0) {
        merge_error(merge, tag, "invalid-value", "give the tag another key",
                    "the tag %.200s has the prefix that AWS keeps for itself", tag->key);
    } else {
        json_set_string(json_ensure_object(merge->spec, field->path), tag->key, value);
        (void)merge_note_origin(merge, tag, "%s.%s", field->path, tag->key);
    }
}

void pool_tags_read(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_MAP, field->path))
        return;
    for (const YamlNode *tag = node->items; tag < node->items + node->count; tag++) {
        if (tag->kind == YAML_KIND_NULL || merge_expect(merge, tag, YAML_KIND_SCALAR, tag->key))
            read_tag(merge, field, tag);
        if (cJSON_GetArraySize(json_at(merge->spec, field->path)) > TAG_LIMIT) {
            merge_error(merge, tag, "limit", "list fewer",
                        "%s has more than %d entries, and the launcher needs the rest of EC2's 50",
                        field->path, TAG_LIMIT);
            return;
        }
    }
}
