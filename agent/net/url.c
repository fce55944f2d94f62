#include "net/url.h"

#include <curl/curl.h>
#include <strings.h>

#include "base/text.h"

/* NULL if text is no URL. */
static CURLU *open_url(const char *text)
{
    CURLU *handle = curl_url();
    if (!handle)
        abort();
    if (curl_url_set(handle, CURLUPART_URL, text,
                     CURLU_DEFAULT_SCHEME | CURLU_NON_SUPPORT_SCHEME | CURLU_PATH_AS_IS) ==
        CURLUE_OK)
        return handle;
    curl_url_cleanup(handle);
    return NULL;
}

static char *get_part(CURLU *handle, CURLUPart part, unsigned flags)
{
    char *value = NULL;
    if (handle)
        (void)curl_url_get(handle, part, &value, flags);
    char *copy = xstrdup(value ? value : "");
    curl_free(value);
    return copy;
}

bool url_parse(const char *text, Url *ret)
{
    CURLU *handle = open_url(text);
    AUTO_FREE char *written_port = get_part(handle, CURLUPART_PORT, 0);
    *ret = (Url){
        .scheme = text_lower(get_part(handle, CURLUPART_SCHEME, 0)),
        .host = get_part(handle, CURLUPART_HOST, 0),
        .port = get_part(handle, CURLUPART_PORT, CURLU_DEFAULT_PORT),
        .path = get_part(handle, CURLUPART_PATH, 0),
        .query = get_part(handle, CURLUPART_QUERY, 0),
    };
    ret->authority = xasprintf("%s%s%s", ret->host, *written_port ? ":" : "", written_port);
    curl_url_cleanup(handle);
    return *ret->scheme != '\0';
}

void url_clear(Url *url)
{
    free(url->scheme);
    free(url->host);
    free(url->port);
    free(url->authority);
    free(url->path);
    free(url->query);
    *url = (Url){0};
}

bool url_same_origin(const char *a, const char *b)
{
    AUTO_URL Url first = {0};
    AUTO_URL Url second = {0};
    return url_parse(a, &first) && url_parse(b, &second) &&
           text_equal(first.scheme, second.scheme) && strcasecmp(first.host, second.host) == 0 &&
           text_equal(first.port, second.port);
}

char *url_loggable(const char *text)
{
    AUTO_URL Url url = {0};
    if (*text == '/' || !strpbrk(text, "@?#"))
        return xstrdup(text);
    /* Where a password has a stray "/" or "#", nothing tells where it ends. */
    if (!url_parse(text, &url))
        return xstrdup("(a malformed URL)");
    return xasprintf("%s://%s%s", url.scheme, url.authority, url.path);
}
