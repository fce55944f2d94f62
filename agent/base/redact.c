#include "base/redact.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

#define HIDDEN "(hidden)"
#define URL_ENDS " \t\r\n\"'<>"
#define EKS_TOKEN_START "k8s-aws-v1."
/* After "hf_". Today's have 34 letters. */
#define SHORTEST_HUB_TOKEN 24

/* text follows "://". Returns the URL's length from there. */
static size_t add_url(Buffer *result, const char *text)
{
    size_t length = strcspn(text, URL_ENDS);
    size_t before_query = strcspn(text, URL_ENDS "?");
    const char *at = memrchr(text, '@', strcspn(text, URL_ENDS "/?"));
    const char *host = at ? at : text;
    buffer_printf(result, "%s%.*s%s", at ? HIDDEN : "", (int)(text + before_query - host), host,
                  before_query < length ? "?" HIDDEN : "");
    return length;
}

static size_t hub_token_length(const char *text)
{
    const char *rest = text_after(text, "hf_");
    size_t length = 0;
    while (rest && isalnum((unsigned char)rest[length]))
        length++;
    return length >= SHORTEST_HUB_TOKEN ? (size_t)(rest - text) + length : 0;
}

char *redact_urls(const char *text)
{
    Buffer result = {0};
    while (*text) {
        if (text_after(text, "://")) {
            buffer_add(&result, "://");
            text += 3 + add_url(&result, text + 3);
        } else if (text_after(text, EKS_TOKEN_START)) {
            buffer_add(&result, HIDDEN);
            text += strcspn(text, URL_ENDS);
        } else if (hub_token_length(text) > 0) {
            buffer_add(&result, HIDDEN);
            text += hub_token_length(text);
        } else {
            buffer_add_char(&result, *text++);
        }
    }
    return buffer_take(&result);
}

/* The length of `password = ` and the like at the start of text, or 0. */
static size_t secret_name_length(const char *text)
{
    static const char *const names[] = {"password", "passwd", "secret",        "token",
                                        "auth",     "_key",   "authorization", "accesskey",
                                        "apikey",   "header"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        size_t length = strlen(names[i]);
        if (strncasecmp(text, names[i], length) != 0)
            continue;
        length += strspn(text + length, "\\\"' ");
        if (text[length] == '=' || text[length] == ':')
            return length + 1;
    }
    return 0;
}

char *redact_all(const char *text)
{
    AUTO_FREE char *without_urls = redact_urls(text);
    Buffer result = {0};
    for (const char *rest = without_urls; *rest;) {
        size_t length = secret_name_length(rest);
        if (length == 0) {
            buffer_add_char(&result, *rest++);
            continue;
        }
        buffer_printf(&result, "%.*s " HIDDEN, (int)length, rest);
        rest += strcspn(rest, "\n");
    }
    return buffer_take(&result);
}
