#include "image/registry/hosts.h"

#include <strings.h>

#include "base/file.h"
#include "format/toml.h"
#include "image/use_cri.h"
#include "net/url.h"
#include "types/image_ref.h"

#define DOCKER_HUB_SERVER "registry-1.docker.io"

static bool is_local(const char *registry)
{
    AUTO_FREE char *name = xstrndup(registry, strcspn(registry, ":"));
    return text_equal(name, "localhost") || text_after(registry, "[::1]") ||
           (text_after(name, "127.") && name[strspn(name, "0123456789.")] == '\0');
}

static void set_url(Host *host, const char *server, const char *registry, bool override_path)
{
    const char *own = text_equal(registry, DOCKER_HUB) ? DOCKER_HUB_SERVER : registry;
    if (text_is_empty(server)) {
        host->url = xasprintf("https://%s/v2", own);
        host->skip_verify |= is_local(registry);
        return;
    }
    AUTO_FREE char *url = xasprintf("%s%s", strstr(server, "://") ? "" : "https://", server);
    AUTO_URL Url parts = {0};
    (void)url_parse(url, &parts);
    while (text_ends_with(url, "/"))
        url[strlen(url) - 1] = '\0';
    host->url = xasprintf("%s%s", url, override_path || text_ends_with(url, "/v2") ? "" : "/v2");
    host->is_mirror = !text_equal(parts.authority, own) && !text_equal(parts.authority, registry);
}

static char *absolute(const char *directory, const char *path)
{
    return path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", directory, path);
}

static void add_strings(const cJSON *value, StringList *ret)
{
    if (cJSON_IsString(value))
        list_add(ret, value->valuestring);
    for (const cJSON *item = cJSON_IsArray(value) ? value->child : NULL; item; item = item->next)
        add_strings(item, ret);
}

static int read_client(const cJSON *client, const char *directory, Host *host, Error *err)
{
    AUTO_LIST StringList pair = {0};
    if (cJSON_GetArraySize(client) > 1)
        return error_set(err, PULL_USE_CRI, "a host has several client certificates");
    add_strings(client, &pair);
    if (pair.count > 0)
        host->client_certificate = absolute(directory, pair.items[0]);
    if (pair.count > 1 && !text_is_empty(pair.items[1]))
        host->client_key = absolute(directory, pair.items[1]);
    return 0;
}

static int read_headers(const cJSON *table, Host *host, Error *err)
{
    for (const cJSON *header = cJSON_IsObject(table) ? table->child : NULL; header;
         header = header->next) {
        AUTO_LIST StringList values = {0};
        add_strings(header, &values);
        for (size_t i = 0; i < values.count; i++) {
            list_printf(&host->headers, "%s: %s", header->string, values.items[i]);
            if (strpbrk(host->headers.items[host->headers.count - 1], "\r\n"))
                return error_set(err, PULL_USE_CRI, "a header holds a line break");
        }
    }
    return 0;
}

static int add_host(HostList *hosts, const char *server, const cJSON *table, const char *directory,
                    const char *registry, Error *err)
{
    Host *host = ARRAY_APPEND(hosts->items, hosts->count);
    host->skip_verify = json_bool(table, "skip_verify", false);
    set_url(host, server, registry, json_bool(table, "override_path", false));

    AUTO_LIST StringList capabilities = {0};
    add_strings(json_member(table, "capabilities"), &capabilities);
    bool has_all = capabilities.count == 0 || text_is_empty(server);
    host->can_pull = host->can_resolve = has_all;
    for (size_t i = 0; i < capabilities.count; i++) {
        host->can_pull |= strcasecmp(capabilities.items[i], "pull") == 0;
        host->can_resolve |= strcasecmp(capabilities.items[i], "resolve") == 0;
    }

    AUTO_LIST StringList authorities = {0};
    add_strings(json_member(table, "ca"), &authorities);
    for (size_t i = 0; i < authorities.count; i++)
        list_adopt(&host->ca_files, absolute(directory, authorities.items[i]));
    if (read_client(json_member(table, "client"), directory, host, err) < 0)
        return error_code(err);
    return read_headers(json_member(table, "header"), host, err);
}

/* containerd lets a registry on this machine do without TLS. */
static void add_plain_if_local(HostList *hosts, const char *registry)
{
    if (is_local(registry))
        *ARRAY_APPEND(hosts->items, hosts->count) =
            (Host){xasprintf("http://%s/v2", registry), .can_resolve = true, .can_pull = true};
}

int hosts_parse(const char *text, const char *directory, const char *registry, HostList *ret,
                Error *err)
{
    AUTO_JSON cJSON *file = NULL;
    int line = 0;
    /* The parser's own message could quote a header's secret. */
    if (toml_parse(text, &file, &line, err) < 0)
        return error_set(err, PULL_USE_CRI, "line %d is not valid TOML", line);

    const cJSON *mirrors = json_member(file, "host");
    for (const cJSON *mirror = cJSON_IsObject(mirrors) ? mirrors->child : NULL; mirror;
         mirror = mirror->next) {
        if (add_host(ret, mirror->string, mirror, directory, registry, err) < 0)
            return error_code(err);
    }
    const char *server = json_string(file, "server");
    if (add_host(ret, server, file, directory, registry, err) < 0)
        return error_code(err);
    if (text_is_empty(server))
        add_plain_if_local(ret, registry);
    return 0;
}

static char *find_directory(const char *directories, const char *registry)
{
    const char *colon = strrchr(registry, ':');
    AUTO_FREE char *escaped =
        colon ? xasprintf("%.*s_%s_", (int)(colon - registry), registry, colon + 1) : NULL;
    const char *const names[] = {escaped ? escaped : registry, registry, "_default"};
    AUTO_LIST StringList roots = {0};

    list_split(&roots, directories, ":");
    for (size_t i = 0; i < roots.count * ARRAY_SIZE(names); i++) {
        AUTO_FREE char *path =
            xasprintf("%s/%s", roots.items[i / ARRAY_SIZE(names)], names[i % ARRAY_SIZE(names)]);
        if (file_exists(path))
            return TAKE(path);
    }
    return NULL;
}

/* Docker's layout: NAME.crt is an authority, NAME.cert and NAME.key are a client's pair. */
static void add_certificate_files(const char *directory, Host *host)
{
    AUTO_LIST StringList names = {0};
    Error ignored = {0};
    (void)file_list_directory(directory, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = absolute(directory, names.items[i]);
        if (text_ends_with(path, ".crt"))
            list_add(&host->ca_files, path);
        if (text_ends_with(path, ".cert") && !host->client_certificate) {
            AUTO_FREE char *key = xasprintf("%.*skey", (int)(strlen(path) - strlen("cert")), path);
            host->client_certificate = TAKE(path);
            host->client_key = file_exists(key) ? TAKE(key) : NULL;
        }
    }
}

int hosts_load(const char *directories, const char *registry, HostList *ret, Error *err)
{
    AUTO_FREE char *directory = find_directory(directories, registry);
    if (!directory)
        return hosts_parse("", "", registry, ret, err);

    AUTO_FREE char *path = absolute(directory, "hosts.toml");
    AUTO_BUFFER Buffer text = {0};
    if ((file_read(path, TOML_SIZE_LIMIT, &text, err) < 0 && err->code != -ENOENT) ||
        hosts_parse(buffer_text(&text), directory, registry, ret, err) < 0) {
        err->code = PULL_USE_CRI;
        return error_wrap(err, "%s", path);
    }
    if (text.size == 0)
        add_certificate_files(directory, &ret->items[0]);
    return 0;
}

void hosts_clear(HostList *hosts)
{
    for (size_t i = 0; i < hosts->count; i++) {
        Host *host = &hosts->items[i];
        free(host->url);
        list_clear(&host->ca_files);
        free(host->client_certificate);
        free(host->client_key);
        list_clear(&host->headers);
    }
    free(hosts->items);
    *hosts = (HostList){0};
}
