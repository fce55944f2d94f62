#include "config/schema.h"

#include "config/fields.h"
#include "types/config.h"

#define TEXT "{\"type\": \"string\"}"
/* YAML reads 580 and true as a number and a boolean; gpuboot takes them as they were written. */
#define SCALAR "{\"type\": [\"string\", \"number\", \"boolean\"]}"
#define DIGITS_OF(number) #number
#define UP_TO(limit) "{\"type\": \"integer\", \"minimum\": 1, \"maximum\": " DIGITS_OF(limit) "}"
#define LIST_OF(item) "{\"type\": \"array\", \"items\": " item "}"
#define MAP_OF(value) "{\"type\": \"object\", \"additionalProperties\": " value "}"
#define EITHER(a, b) "{\"anyOf\": [" a ", " b "]}"
#define RECORD(required, members)                                                                  \
    "{\"type\": \"object\", \"additionalProperties\": false, \"required\": [" required "], "       \
    "\"properties\": {" members "}}"
#define TEXTS EITHER(TEXT, LIST_OF(TEXT))
#define NAME_AND_POLICY                                                                            \
    "\"name\": " TEXT ", \"timeout\": " TEXT ", \"policy\": "                                      \
    "{\"enum\": [\"wait\", \"require\", \"background\"]}"

static const char *const shapes[] = {
    [FIELD_SECTION] = "{\"type\": [\"object\", \"null\"], \"additionalProperties\": false}",
    [FIELD_TEXT] = "{\"type\": [\"string\", \"number\"]}",
    [FIELD_BOOL] = "{\"type\": \"boolean\"}",
    [FIELD_INT] = "{\"type\": \"integer\"}",
    [FIELD_CHOICE] = TEXT,
    [FIELD_TEXT_LIST] = LIST_OF(TEXT),
    [FIELD_INT_LIST] = LIST_OF("{\"type\": \"integer\"}"),
    [FIELD_TEXT_OR_LIST] = TEXTS,
    [FIELD_OBJECT] = "{\"type\": \"object\"}",
    [FIELD_TOML] = TEXT,
    [FIELD_ENVIRONMENT] = MAP_OF(MAP_OF(SCALAR)),
    [FIELD_KUBELET_CONFIG] = "{\"type\": \"object\"}",
    [FIELD_KUBELET_NUMBER] = "{\"type\": \"integer\"}",
    [FIELD_FLAGS] = LIST_OF(TEXT),
    [FIELD_LABELS] = MAP_OF(EITHER(SCALAR, RECORD("\"imds\"", "\"imds\": " TEXT))),
    [FIELD_TAINTS] = LIST_OF(
        EITHER(TEXT, RECORD("\"key\", \"effect\"",
                            "\"key\": " TEXT ", \"value\": " SCALAR ", \"effect\": {\"enum\": "
                            "[\"NoSchedule\", \"PreferNoSchedule\", \"NoExecute\"]}"))),
    [FIELD_SHARED_RESOURCES] = LIST_OF(EITHER(
        TEXT, RECORD("\"name\"", "\"name\": " TEXT ", \"replicas\": " UP_TO(REPLICAS_LIMIT)))),
    [FIELD_IMAGES] = LIST_OF(EITHER(TEXT, RECORD("\"name\"", NAME_AND_POLICY))),
    [FIELD_MODELS] =
        LIST_OF(RECORD("\"name\"", NAME_AND_POLICY ", \"source\": " TEXT ", \"include\": " TEXTS
                                                   ", \"exclude\": " TEXTS ", \"mountPath\": " TEXT
                                                   ", \"tokenFrom\": " TEXT)),
    [FIELD_CHECKS] = LIST_OF(
        RECORD("\"name\"", "\"name\": " TEXT ", \"command\": " LIST_OF(
                               SCALAR) ", \"timeout\": " TEXT
                                       ", \"policy\": {\"enum\": [\"require\", \"warn\"]}")),
    [FIELD_TAGS] = MAP_OF(SCALAR),
};

static void add_members(cJSON *schema, const char *section);

/* tests/write-reference reads these paragraphs back. */
static void explain(const Field *field, cJSON *schema)
{
    AUTO_BUFFER Buffer text = {0};
    buffer_add(&text, field->help);
    if (field->otherwise)
        buffer_printf(&text, "\n\nDefault: %s", field->otherwise);
    if (field->live != LIVE_BY_FIELD)
        buffer_printf(&text, "\n\nA change on a node that has joined: %s",
                      live_change_describe(field->live));
    json_set_string(schema, "description", text.data);
    if (field->preset && (field->type == FIELD_BOOL || field->type == FIELD_INT))
        json_set(schema, "default", cJSON_Parse(field->preset));
    else
        json_set_string(schema, "default", field->preset);
}

static cJSON *describe(const Field *field)
{
    cJSON *schema = cJSON_Parse(shapes[field->type]);
    explain(field, schema);
    if (field->max) {
        cJSON *number = field->type == FIELD_INT_LIST ? json_member(schema, "items") : schema;
        cJSON_AddNumberToObject(number, "minimum", (double)field->min);
        cJSON_AddNumberToObject(number, "maximum", (double)field->max);
    }
    if (field->choices) {
        AUTO_LIST StringList choices = {0};
        list_split(&choices, field->choices, " ");
        cJSON *items = json_member(schema, "items");
        json_set(items ? items : schema, "enum", json_from_list(&choices));
    }
    if (field->type == FIELD_SECTION)
        add_members(schema, field->path);
    return schema;
}

static void add_members(cJSON *schema, const char *section)
{
    cJSON *members = json_ensure_object(schema, "properties");
    for (const Field *field = config_fields; field < config_fields + config_field_count; field++) {
        if (field_is_in(field, section))
            json_set(members, field_name(field), describe(field));
    }
}

cJSON *schema_make(void)
{
    cJSON *schema = cJSON_Parse(RECORD("\"apiVersion\", \"kind\"",
                                       "\"apiVersion\": {\"const\": \"" GPU_NODE_VERSION "\"}, "
                                       "\"kind\": {\"const\": \"GpuNode\"}, "
                                       "\"metadata\": {\"type\": \"object\"}"));
    json_set_string(schema, "$schema", "http://json-schema.org/draft-07/schema#");
    json_set_string(schema, "title", "GpuNode");
    cJSON *spec = cJSON_Parse(shapes[FIELD_SECTION]);
    add_members(spec, "");
    json_set(json_member(schema, "properties"), "spec", spec);
    return schema;
}
