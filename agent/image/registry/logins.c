#include "image/registry/logins.h"

#include <fnmatch.h>

#include "aws/ecr.h"
#include "base/clock.h"
#include "base/codec.h"
#include "base/file.h"
#include "base/process.h"
#include "format/yaml.h"
#include "image/registry/login_cache.h"

#define PROVIDER_TIMEOUT_MS MINUTE_MS
/* That registry also serves those who have no login, and its API may be out of reach. */
#define PUBLIC_ECR_TIMEOUT_MS (3 * SECOND_MS)
#define FILE_LIMIT ((size_t)1 << 20)

typedef struct Inquiry {
    const ImageRef *ref;
    const PullSettings *settings;
    const cJSON *provider;
    int64_t deadline_ms;
} Inquiry;

static const char *port_of(const char *host)
{
    const char *colon = strrchr(host, ':');
    return colon && !strchr(colon, ']') ? colon : host + strlen(host);
}

/* A star stands for one label of the name at most. */
static bool host_matches(const char *pattern, const char *host)
{
    AUTO_FREE char *pattern_name = xstrndup(pattern, (size_t)(port_of(pattern) - pattern));
    AUTO_FREE char *name = xstrndup(host, (size_t)(port_of(host) - host));
    for (char *dot; (dot = strchr(pattern_name, '.')) || (dot = strchr(name, '.'));)
        *dot = '/';
    return text_equal(port_of(pattern), port_of(host)) &&
           (text_equal(pattern_name, name) || fnmatch(pattern_name, name, FNM_PATHNAME) == 0);
}

/* A pattern only looks like a URL: libcurl refuses a host with a star. */
bool logins_pattern_matches(const char *pattern, const ImageRef *ref)
{
    const char *scheme_end = strstr(pattern, "://");
    const char *authority = scheme_end ? scheme_end + 3 : pattern;
    AUTO_FREE char *host = xstrndup(authority, strcspn(authority, "/"));
    const char *path = authority + strlen(host);
    if (text_after(path, "/v1/") || text_after(path, "/v2/"))
        path += strlen("/v1");
    return host_matches(text_equal(host, "index." DOCKER_HUB) ? DOCKER_HUB : host, ref->host) &&
           text_after(ref->repository, path + (path[0] == '/'));
}

static void add_entry(const cJSON *entry, LoginList *logins)
{
    const char *auth = json_string(entry, "auth");
    const char *username = json_string(entry, "username");
    const char *password = json_string(entry, "password");
    AUTO_BUFFER Buffer pair = {0};
    if (!text_is_empty(auth)) {
        AUTO_FREE char *padded = xasprintf("%s%.*s", auth, (int)(-strlen(auth) % 4), "===");
        char *rest = base64_decode(padded, strlen(padded), &pair) ? pair.data : NULL;
        username = strsep(&rest, ":");
        password = rest;
    }
    if (!text_is_empty(username) && password)
        *ARRAY_APPEND(logins->items, logins->count) = (Login){xstrdup(username), xstrdup(password)};
}

/* In reverse order of their keys, which puts the more specific first. */
static void add_matching(const cJSON *entries, const ImageRef *ref, LoginList *logins)
{
    AUTO_LIST StringList keys = {0};
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, entries) {
        if (entry->string && logins_pattern_matches(entry->string, ref))
            list_add(&keys, entry->string);
    }
    list_sort(&keys);
    for (size_t i = keys.count; i > 0; i--)
        add_entry(json_member(entries, keys.items[i - 1]), logins);
}

/* The first file found counts. The kubelet's unit has no HOME and runs in "/". */
static void add_docker_config(const ImageRef *ref, const PullSettings *settings, LoginList *logins)
{
    const char *home = getenv("HOME") ? getenv("HOME") : "/root";
    const char *const places[][3] = {
        {settings->kubelet_directory, "config.json", "auths"},
        {"", "config.json", "auths"},
        {home, ".docker/config.json", "auths"},
        {"", ".docker/config.json", "auths"},
        {settings->kubelet_directory, ".dockercfg", NULL},
        {home, ".dockercfg", NULL},
        {"", ".dockercfg", NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", places[i][0], places[i][1]);
        AUTO_JSON cJSON *file = NULL;
        Error ignored = {0};
        if (json_read_file(path, &file, &ignored) < 0)
            continue;
        add_matching(places[i][2] ? json_member(file, places[i][2]) : file, ref, logins);
        return;
    }
}

static int run_provider(const void *context, cJSON **ret, Error *err)
{
    const Inquiry *inquiry = context;
    const cJSON *provider = inquiry->provider;
    AUTO_LIST StringList argv = {0};
    AUTO_LIST StringList environment = {0};
    const cJSON *variables = json_member(provider, "env");
    const cJSON *variable = NULL;
    list_printf(&argv, "%s/%s", inquiry->settings->provider_directory,
                json_string(provider, "name"));
    json_strings(provider, "args", &argv);
    cJSON_ArrayForEach (variable, variables) {
        const char *name = json_string(variable, "name"), *value = json_string(variable, "value");
        if (name)
            list_printf(&environment, "%s=%s", name, value ? value : "");
    }

    AUTO_FREE char *image = xasprintf("%s/%s", inquiry->ref->host, inquiry->ref->repository);
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_set_string(request, "kind", "CredentialProviderRequest");
    json_set_string(request, "apiVersion", json_string(provider, "apiVersion"));
    json_set_string(request, "image", image);
    AUTO_FREE char *input = json_compact(request);
    AUTO_BUFFER Buffer output = {0};
    Command command = {(const char *const *)argv.items, (const char *const *)environment.items,
                       input, &output,
                       .deadline_ms = clock_within(PROVIDER_TIMEOUT_MS, inquiry->deadline_ms)};
    if (process_run(&command, err) < 0) {
        err->code = -EACCES;
        return error_fix(err, "repair that credential provider");
    }
    *ret = cJSON_Parse(buffer_text(&output));
    const char *scope = json_string(*ret, "cacheKeyType");
    const char *duration = json_string(*ret, "cacheDuration");
    if (!duration)
        duration = json_string(provider, "defaultCacheDuration");
    return (text_equal(scope, "Registry") || text_equal(scope, "Global")) && duration &&
           strpbrk(duration, "123456789");
}

/* In the form of a provider's response. */
static int ask_ecr(const void *context, cJSON **ret, Error *err)
{
    const Inquiry *inquiry = context;
    AUTO(ecr_login_clear) EcrLogin login = {0};
    if (ecr_login(inquiry->ref->host, inquiry->deadline_ms, &login, err) < 0)
        return error_code(err);
    *ret = cJSON_CreateObject();
    cJSON *entry = cJSON_AddObjectToObject(json_ensure_object(*ret, "auth"), inquiry->ref->host);
    json_set_string(entry, "username", login.username);
    json_set_string(entry, "password", login.password);
    return 1;
}

static void add_answer(const Inquiry *inquiry, LoginList *logins, Error *failure)
{
    const cJSON *provider = inquiry->provider;
    AUTO_FREE char *key =
        xasprintf("%s/%s", inquiry->ref->host, provider ? json_string(provider, "name") : "");
    AUTO_JSON cJSON *response = NULL;
    Error err = {0};
    /* A provider may fail for one repository alone. */
    if (login_cache_get(key, !provider, provider ? run_provider : ask_ecr, inquiry, &response,
                        &err) == 0)
        add_matching(json_member(response, "auth"), inquiry->ref, logins);
    else if (failure)
        *failure = err;
}

/* gpuboot's own needs no process, and one that wants a pod's token cannot have it. */
static bool provider_applies(const cJSON *provider, const ImageRef *ref)
{
    const char *name = json_string(provider, "name");
    if (!name || text_equal(name, "gpuboot") ||
        json_bool(provider, "tokenAttributes.requireServiceAccount", false))
        return false;
    AUTO_LIST StringList patterns = {0};
    json_strings(provider, "matchImages", &patterns);
    for (size_t i = 0; i < patterns.count; i++) {
        if (logins_pattern_matches(patterns.items[i], ref))
            return true;
    }
    return false;
}

static cJSON *read_yaml(const char *path)
{
    AUTO_BUFFER Buffer text = {0};
    AUTO_YAML YamlNode documents = {0};
    YamlUsage usage = {0};
    Error ignored = {0};
    int line = 0;
    if (file_read(path, FILE_LIMIT, &text, &ignored) < 0 ||
        yaml_read(buffer_text(&text), 1, &usage, &documents, &line, &ignored) < 0 ||
        documents.count == 0)
        return NULL;
    return yaml_to_json(&documents.items[0]);
}

/* The providers' config is one file, or a folder of them. */
static void add_providers(const ImageRef *ref, const PullSettings *settings, int64_t deadline_ms,
                          LoginList *logins)
{
    AUTO_LIST StringList names = {0};
    Error ignored = {0};
    bool is_folder = file_list_directory(settings->provider_config, &names, &ignored) == 0;
    for (size_t i = 0; i < (is_folder ? names.count : 1); i++) {
        AUTO_FREE char *path = xasprintf("%s%s%s", settings->provider_config, is_folder ? "/" : "",
                                         is_folder ? names.items[i] : "");
        AUTO_JSON cJSON *file = read_yaml(path);
        const cJSON *providers = json_member(file, "providers");
        const cJSON *provider = NULL;
        cJSON_ArrayForEach (provider, providers) {
            if (provider_applies(provider, ref))
                add_answer(&(Inquiry){ref, settings, provider, deadline_ms}, logins,
                           &logins->failure);
        }
    }
}

static void add_ecr(const ImageRef *ref, int64_t deadline_ms, LoginList *logins)
{
    bool is_public = ecr_is_public_registry(ref->host);
    if (!is_public && !ecr_is_private_registry(ref->host))
        return;
    deadline_ms =
        clock_within(is_public ? PUBLIC_ECR_TIMEOUT_MS : PROVIDER_TIMEOUT_MS, deadline_ms);
    add_answer(&(Inquiry){ref, .deadline_ms = deadline_ms}, logins,
               is_public ? NULL : &logins->failure);
}

static void add_the_nodes(const ImageRef *ref, const PullSettings *settings, int64_t deadline_ms,
                          LoginList *logins)
{
    add_docker_config(ref, settings, logins);
    size_t from_docker = logins->count;
    add_providers(ref, settings, deadline_ms, logins);
    if (logins->count == from_docker)
        add_ecr(ref, deadline_ms, logins);
}

void logins_find(const ImageRef *ref, const PullSettings *settings, int64_t deadline_ms,
                 LoginList *ret)
{
    const PodLogin *pod = settings->pod_login;
    if (!pod)
        add_the_nodes(ref, settings, deadline_ms, ret);
    else if (pod->username)
        *ARRAY_APPEND(ret->items, ret->count) =
            (Login){xstrdup(pod->username), xstrdup(pod->password)};
    if (ret->count > 0)
        return;
    const char *host = text_equal(ref->host, DOCKER_HUB) ? "registry-1." DOCKER_HUB : ref->host;
    add_entry(json_member(json_member(settings->registry_configs, host), "auth"), ret);
}

int logins_explain_refusal(const LoginList *logins, Error *err)
{
    if (logins->failure.code < 0) {
        *err = logins->failure;
        return error_wrap(err, "log in to the registry");
    }
    err->code = -EACCES;
    return error_fix(err,
                     "check the name%s; imagePullSecrets are out of reach at boot, so use ECR, a "
                     "credential provider or /var/lib/kubelet/config.json, or let the pod pull it",
                     logins->count > 0 ? ", and that the node's login may read it" : "");
}

void logins_clear(LoginList *logins)
{
    for (size_t i = 0; i < logins->count; i++) {
        free(logins->items[i].username);
        free(logins->items[i].password);
    }
    free(logins->items);
    *logins = (LoginList){0};
}
