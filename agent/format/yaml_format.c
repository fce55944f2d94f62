#include <ctype.h>
#include <yaml.h>

#include "base/spelling.h"
#include "format/yaml.h"

static int append_output(void *buffer, unsigned char *data, size_t size)
{
    buffer_append(buffer, data, size);
    return 1;
}

static bool emit(yaml_emitter_t *emitter, int made, yaml_event_t *event)
{
    return made && yaml_emitter_emit(emitter, event);
}

/* libyaml quotes what its syntax needs, but not text that a reader would give another type. */
static yaml_scalar_style_t style_for(const char *text)
{
    bool truth = false;
    YamlNode bare = {.kind = YAML_KIND_SCALAR, .text = (char *)text};
    if (strchr(text, '\n'))
        return YAML_LITERAL_SCALAR_STYLE;
    bool is_word = isalpha((unsigned char)*text) || *text == '/' || text_after(text, "--");
    if (!is_word || yaml_bool(&bare, &truth) || spelling_is_listed("null Null NULL", text))
        return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    return YAML_ANY_SCALAR_STYLE;
}

static bool emit_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style)
{
    yaml_event_t event;
    return emit(emitter,
                yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1,
                                             1, style),
                &event);
}

static bool emit_value(yaml_emitter_t *emitter, const cJSON *json, bool flow)
{
    bool is_map = cJSON_IsObject(json);
    if (cJSON_IsString(json))
        return emit_scalar(emitter, json->valuestring, style_for(json->valuestring));
    if (!is_map && !cJSON_IsArray(json)) {
        AUTO_FREE char *text = json_compact(json);
        return emit_scalar(emitter, text, YAML_PLAIN_SCALAR_STYLE);
    }

    yaml_event_t event;
    int made = is_map ? yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, 0)
                      : yaml_sequence_start_event_initialize(&event, NULL, NULL, 1,
                                                             flow ? YAML_FLOW_SEQUENCE_STYLE
                                                                  : YAML_ANY_SEQUENCE_STYLE);
    if (!emit(emitter, made, &event))
        return false;
    const cJSON *child = NULL;
    cJSON_ArrayForEach (child, json) {
        if (is_map && !emit_scalar(emitter, child->string, style_for(child->string)))
            return false;
        if (!emit_value(emitter, child, false))
            return false;
    }
    made = is_map ? yaml_mapping_end_event_initialize(&event)
                  : yaml_sequence_end_event_initialize(&event);
    return emit(emitter, made, &event);
}

static bool emit_document(yaml_emitter_t *emitter, const cJSON *json, bool flow)
{
    yaml_event_t event;
    return emit(emitter, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING), &event) &&
           emit(emitter, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1),
                &event) &&
           emit_value(emitter, json, flow) &&
           emit(emitter, yaml_document_end_event_initialize(&event, 1), &event) &&
           emit(emitter, yaml_stream_end_event_initialize(&event), &event);
}

/* flow is for a list, and all that is in such a list follows it. */
static char *format(const cJSON *json, bool flow)
{
    AUTO_BUFFER Buffer out = {0};
    AUTO(yaml_emitter_delete) yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        abort();
    yaml_emitter_set_output(&emitter, append_output, &out);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_set_unicode(&emitter, 1);

    /* libyaml refuses text that is not UTF-8. JSON is YAML too, and passes such bytes on. */
    return emit_document(&emitter, json, flow) ? buffer_take(&out) : json_format(json);
}

char *yaml_format(const cJSON *json)
{
    return format(json, false);
}

char *yaml_format_inline(const cJSON *json)
{
    AUTO_JSON cJSON *list = cJSON_CreateArray();
    cJSON_AddItemToArray(list, cJSON_Duplicate(json, true));
    AUTO_FREE char *text = format(list, true);
    return xstrndup(text + 1, (size_t)(strrchr(text, ']') - text) - 1);
}
