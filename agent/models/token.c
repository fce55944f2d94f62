#include "models/token.h"

#include <ctype.h>

#include "aws/secrets.h"

static int take_token(const char *text, const char *place, char **ret, Error *err)
{
    AUTO_FREE char *token = text_trim(xstrdup(text));
    size_t length = 0;
    while (isgraph((unsigned char)token[length]) && token[length] != '"')
        length++;
    if (length == 0 || token[length]) {
        (void)error_set(err, -EACCES, "%s does not hold one token", place);
        return error_fix(err, "store the token alone, with no blanks or quotes");
    }
    *ret = TAKE(token);
    return 0;
}

int token_from_secret(const char *name, const char *region, int64_t deadline_ms, char **ret,
                      Error *err)
{
    AUTO_FREE char *value = NULL;
    if (secret_read(name, region, deadline_ms, &value, err) < 0)
        return error_wrap(err, "read the token from %s", name);
    /* Secrets Manager's console stores a pair of key and value, unless it is told otherwise. */
    AUTO_JSON cJSON *pairs = cJSON_Parse(value);
    bool is_pair = cJSON_IsObject(pairs) && cJSON_IsString(pairs->child) && !pairs->child->next;
    return take_token(is_pair ? pairs->child->valuestring : value, name, ret, err);
}

int token_from_environment(char **ret, Error *err)
{
    return text_is_empty(getenv("HF_TOKEN")) ? 0
                                             : take_token(getenv("HF_TOKEN"), "HF_TOKEN", ret, err);
}
