#include "image/registry/challenge.h"

static char *read_name(const char **text)
{
    *text += strspn(*text, " \t,");
    char *name = xstrndup(*text, strcspn(*text, " \t,=\""));
    *text += strlen(name);
    *text += strspn(*text, " \t");
    return text_lower(name);
}

static char *read_value(const char **text)
{
    Buffer value = {0};
    const char *at = *text + strspn(*text, " \t");
    if (*at != '"') {
        *text = at + strcspn(at, " \t,");
        return xstrndup(at, (size_t)(*text - at));
    }
    for (at++; *at && *at != '"'; at++) {
        if (*at == '\\' && at[1])
            at++;
        buffer_add_char(&value, *at);
    }
    *text = *at ? at + 1 : at;
    return buffer_take(&value);
}

void challenge_parse(const char *header, cJSON *challenges)
{
    cJSON *current = NULL;
    for (;;) {
        AUTO_FREE char *name = read_name(&header);
        if (text_is_empty(name))
            return;
        if (*header != '=') {
            current = cJSON_CreateObject();
            json_set(challenges, name, current);
            continue;
        }
        header++;
        AUTO_FREE char *value = read_value(&header);
        if (current)
            json_set_string(current, name, value);
    }
}
