#include "net/proxies.h"

#include "net/unit_environment.h"
#include "net/url.h"

/* No proxy can reach this machine's own addresses or its metadata service. */
#define NEVER_PROXIED "localhost,127.0.0.1,::1,169.254.169.254,fd00:ec2::254"

static void fill(char **slot, const cJSON *variables, const char *upper, const char *lower)
{
    const char *first = json_string(variables, upper), *second = json_string(variables, lower);
    text_default(slot, text_is_empty(first) && second ? second : first);
}

void proxies_fill(Proxies *proxies, const cJSON *variables)
{
    fill(&proxies->http, variables, "HTTP_PROXY", "http_proxy");
    fill(&proxies->https, variables, "HTTPS_PROXY", "https_proxy");
    fill(&proxies->exceptions, variables, "NO_PROXY", "no_proxy");
}

void proxies_fill_from_process(Proxies *proxies)
{
    AUTO_JSON cJSON *variables = cJSON_CreateObject();
    unit_environment_add_entries(variables, environ);
    proxies_fill(proxies, variables);
}

/* Go also takes "*.example.com", and a "*" among other entries. */
static char *exceptions_for_curl(const Proxies *proxies)
{
    AUTO_LIST StringList given = {0};
    AUTO_LIST StringList entries = {0};
    list_split(&given, proxies->exceptions ? proxies->exceptions : "", ", ");
    if (list_contains(&given, "*"))
        return xstrdup("*");
    list_split(&entries, NEVER_PROXIED, ",");
    for (size_t i = 0; i < given.count; i++) {
        const char *entry = given.items[i] + (given.items[i][0] == '*');
        if (!list_contains(&entries, entry))
            list_add(&entries, entry);
    }
    return list_join(&entries, ",");
}

void proxies_route(const Proxies *proxies, CURL *handle, const char *url)
{
    AUTO_URL Url parts = {0};
    (void)url_parse(url, &parts);
    const char *proxy = text_equal(parts.scheme, "http") ? proxies->http : proxies->https;
    AUTO_FREE char *exceptions = exceptions_for_curl(proxies);
    curl_easy_setopt(handle, CURLOPT_PROXY, proxy ? proxy : "");
    curl_easy_setopt(handle, CURLOPT_NOPROXY, exceptions);
}

/* libcurl, apt and dnf read the lower case first or alone, and Go the upper. */
static void set_both_cases(const char *upper, const char *lower, const char *value)
{
    if (!value)
        return;
    setenv(upper, value, 1);
    setenv(lower, value, 1);
}

void proxies_export(const Proxies *proxies)
{
    if (!proxies->http && !proxies->https && !proxies->exceptions)
        return;
    AUTO_FREE char *exceptions = exceptions_for_curl(proxies);
    set_both_cases("HTTP_PROXY", "http_proxy", proxies->http);
    set_both_cases("HTTPS_PROXY", "https_proxy", proxies->https);
    set_both_cases("NO_PROXY", "no_proxy", exceptions);
}

void proxies_clear(Proxies *proxies)
{
    free(proxies->http);
    free(proxies->https);
    free(proxies->exceptions);
    *proxies = (Proxies){0};
}
