#include "config/stack_text.h"

#include <ctype.h>

/* A number and an X follow. In capitals, so that it cannot pass for an image's whole name. */
#define STAND_IN "STACKVALUE"

#define WORK_LIMIT ((size_t)1 << 20)

typedef struct Assembly {
    StringList *names;
    Buffer text;
    size_t work; /* variables that use each other multiply the text */
    StackText result;
} Assembly;

/* One call of an intrinsic function. */
typedef struct Intrinsic {
    const char *name; /* without "Fn::" or "!"; NULL for a plain value */
    YamlNode argument;
} Intrinsic;

static void add_node(Assembly *assembly, const YamlNode *node);

static Intrinsic intrinsic_of(const YamlNode *node)
{
    Intrinsic call = {.argument = *node};
    if (node->tag) {
        call.name = node->tag + 1;
        call.argument.tag = NULL;
    } else if (node->kind == YAML_KIND_MAP && node->count == 1) {
        const char *key = node->items[0].key;
        call.name = text_after(key, "Fn::") ? text_after(key, "Fn::") : key;
        call.argument = node->items[0];
    }
    return call;
}

static bool spend(Assembly *assembly, size_t work)
{
    assembly->work += work;
    return assembly->work <= WORK_LIMIT;
}

static void add_text(Assembly *assembly, const char *text, size_t length)
{
    if (spend(assembly, length))
        buffer_append(&assembly->text, text, length);
}

static void note_piece(Assembly *assembly, const YamlNode *scalar)
{
    StackText *result = &assembly->result;
    result->is_block = result->line == 0 && scalar->body_line;
    if (result->line == 0)
        result->line = scalar->body_line ? scalar->body_line : scalar->line;
}

static void add_stand_in(Assembly *assembly, const char *name)
{
    if (!spend(assembly, strlen(name) + sizeof(STAND_IN)))
        return;
    buffer_printf(&assembly->text, STAND_IN "%zuX", assembly->names->count);
    list_add(assembly->names, name);
}

static void add_unknown(Assembly *assembly, const Intrinsic *call)
{
    const YamlNode *argument = &call->argument;
    AUTO_FREE char *name = NULL;
    if (text_equal(call->name, "GetAtt") && argument->count == 2)
        name = xasprintf("%s.%s", yaml_text_or_empty(&argument->items[0]),
                         yaml_text_or_empty(&argument->items[1]));
    else if (yaml_text(argument))
        name = xstrdup(argument->text);
    else
        name = xasprintf("Fn::%s", call->name ? call->name : "");
    add_stand_in(assembly, name);
}

static void add_substituted(Assembly *assembly, const char *text, const YamlNode *variables)
{
    for (const char *open, *close; (open = strstr(text, "${")) && (close = strchr(open, '}'));) {
        add_text(assembly, text, (size_t)(open - text));
        AUTO_FREE char *name = xstrndup(open + 2, (size_t)(close - open - 2));
        if (*name == '!') {
            add_text(assembly, "${", 2);
            text = open + 3;
            continue;
        }
        if (!spend(assembly, variables ? variables->count / 16 : 0))
            return;
        StackText outer = assembly->result;
        if (yaml_member(variables, name))
            add_node(assembly, yaml_member(variables, name));
        else
            add_stand_in(assembly, name);
        assembly->result = outer;
        text = close + 1;
    }
    add_text(assembly, text, strlen(text));
}

static bool add_join(Assembly *assembly, const YamlNode *argument)
{
    if (argument->kind != YAML_KIND_LIST || argument->count != 2)
        return false;
    const YamlNode *values = &argument->items[1];
    if (values->kind != YAML_KIND_LIST || values->tag)
        return false;
    const char *separator = yaml_text_or_empty(&argument->items[0]);
    for (size_t i = 0; i < values->count; i++) {
        add_text(assembly, separator, i > 0 ? strlen(separator) : 0);
        add_node(assembly, &values->items[i]);
    }
    return true;
}

static void add_node(Assembly *assembly, const YamlNode *node)
{
    if (!spend(assembly, 1))
        return;
    Intrinsic call = intrinsic_of(node);
    const YamlNode *argument = &call.argument;
    bool has_variables = argument->kind == YAML_KIND_LIST && argument->count == 2;
    const YamlNode *pattern = has_variables ? &argument->items[0] : argument;
    if (!call.name && node->count == 0) {
        note_piece(assembly, node);
        add_text(assembly, yaml_text_or_empty(node), strlen(yaml_text_or_empty(node)));
    } else if (text_equal(call.name, "Base64") || text_equal(call.name, "Value")) {
        /* `aws ec2 describe-instance-attribute` prints {Value: TEXT}. */
        add_node(assembly, argument);
    } else if (text_equal(call.name, "Sub") && yaml_text(pattern)) {
        note_piece(assembly, pattern);
        add_substituted(assembly, pattern->text, has_variables ? &argument->items[1] : NULL);
    } else if (!text_equal(call.name, "Join") || !add_join(assembly, argument)) {
        add_unknown(assembly, &call);
    }
}

StackText stack_text_read(const YamlNode *node, StringList *names)
{
    Assembly assembly = {.names = names};
    add_node(&assembly, node);
    if (assembly.result.line == 0 || !spend(&assembly, 0))
        buffer_clear(&assembly.text);
    else
        assembly.result.text = buffer_take(&assembly.text);
    return assembly.result;
}

void stack_text_show(char **slot, const StringList *names)
{
    if (!*slot || !strstr(*slot, STAND_IN))
        return;
    const char *text = *slot;
    Buffer shown = {0};
    for (const char *start; (start = strstr(text, STAND_IN));) {
        char *end = NULL;
        const char *number = start + strlen(STAND_IN);
        size_t index = strtoul(number, &end, 10);
        bool is_one = isdigit((unsigned char)*number) && *end == 'X' && index < names->count;
        buffer_append(&shown, text, (size_t)((is_one ? start : number) - text));
        if (is_one)
            buffer_printf(&shown, "${%s}", names->items[index]);
        text = is_one ? end + 1 : number;
    }
    buffer_add(&shown, text);
    free(*slot);
    *slot = buffer_take(&shown);
}

void stack_text_show_json(cJSON *json, const StringList *names)
{
    cJSON *member = NULL;
    cJSON_ArrayForEach (member, json) {
        stack_text_show(&member->string, names);
        stack_text_show(&member->valuestring, names);
        stack_text_show_json(member, names);
    }
}

bool stack_text_excuse(Diagnostic *finding, const StringList *names, bool may_be_left_out)
{
    const char *start = strstr(finding->message, STAND_IN);
    stack_text_show(&finding->fix, names);
    if (!start || text_equal(finding->code, "left-behind")) {
        stack_text_show(&finding->message, names);
        return false;
    }
    const char *last = start;
    while (strstr(last + 1, STAND_IN))
        last = strstr(last + 1, STAND_IN);
    AUTO_FREE char *value = xstrndup(start, (size_t)(last - start) + strcspn(last, "X") + 1);
    stack_text_show(&value, names);
    free(finding->message);
    finding->message =
        xasprintf("only CloudFormation knows %s, so the setting that has it is left out", value);
    text_replace(&finding->code, "stack-value");
    text_replace(&finding->fix, "write the value out, or check the userData of a launched node");
    if (may_be_left_out)
        finding->severity = SEVERITY_WARNING;
    return true;
}
