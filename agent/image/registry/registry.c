#include "image/registry/registry.h"

#include "base/codec.h"
#include "base/thread.h"
#include "image/use_cri.h"
#include "net/url.h"

/* Redirects and new tokens, together. */
#define ROUND_LIMIT 20

typedef struct Session {
    Transport transport;
    char *authorization; /* the whole header, or NULL before the first challenge */
    unsigned generation; /* counts the authorizations */
    bool accepted;       /* so a 401 means that this one has expired */
    size_t login;
    bool unreachable;
} Session;

struct Registry {
    const ImageRef *ref;
    const PullSettings *settings;
    int64_t deadline_ms;
    HostList hosts;
    CURL *handle;         /* for documents */
    pthread_mutex_t lock; /* covers what follows */
    Session *sessions;    /* one a host */
    LoginList logins;
    bool has_sought_logins;
};

int registry_open(const ImageRef *ref, const PullSettings *settings, int64_t deadline_ms,
                  Registry **ret, Error *err)
{
    AUTO_REGISTRY Registry *registry = xmalloc(sizeof(*registry));
    *registry = (Registry){ref, settings, deadline_ms, .handle = http_new_handle()};
    if (hosts_load(settings->hosts_directories, ref->host, &registry->hosts, err) < 0)
        return error_code(err);
    if (registry_next_host(registry, 0) == NO_HOST)
        return error_set(err, PULL_USE_CRI, "no host in hosts.toml may pull");

    registry->sessions = xcalloc(registry->hosts.count, sizeof(Session));
    for (size_t i = 0; i < registry->hosts.count; i++)
        registry->sessions[i].transport =
            (Transport){&registry->hosts.items[i], &settings->proxies, .deadline_ms = deadline_ms};
    *ret = TAKE(registry);
    return 0;
}

void registry_close(Registry **registry_ref)
{
    Registry *registry = TAKE(*registry_ref);
    if (!registry)
        return;
    curl_easy_cleanup(registry->handle);
    for (size_t i = 0; registry->sessions && i < registry->hosts.count; i++) {
        transport_close(&registry->sessions[i].transport);
        free(registry->sessions[i].authorization);
    }
    free(registry->sessions);
    hosts_clear(&registry->hosts);
    logins_clear(&registry->logins);
    free(registry);
}

size_t registry_next_host(const Registry *registry, size_t first)
{
    size_t last_resort = NO_HOST;
    for (size_t i = first; i < registry->hosts.count; i++) {
        if (!registry->hosts.items[i].can_pull)
            continue;
        if (!registry->sessions || !registry->sessions[i].unreachable)
            return i;
        last_resort = i;
    }
    return last_resort;
}

static int explain_status(const Registry *registry, const char *url, const Reply *reply, Error *err)
{
    AUTO_FREE char *shown = url_loggable(url);
    AUTO_JSON cJSON *body = cJSON_Parse(buffer_text(&reply->body));
    const char *words = json_string(cJSON_GetArrayItem(json_member(body, "errors"), 0), "message");
    (void)error_set(err, -EIO, "%s answers %ld%s%.200s", shown, reply->status, words ? ": " : "",
                    words ? words : "");

    if (reply->status == 401 || reply->status == 403)
        return logins_explain_refusal(&registry->logins, err);
    if (reply->status == 404) {
        err->code = -ENOENT;
        return error_fix(err, "check the name and the tag");
    }
    if (!http_status_is_transient(reply->status)) {
        err->code = PULL_USE_CRI;
        return error_code(err);
    }
    err->code = -ECONNRESET;
    err->asked_pause_ms = reply->asked_pause_ms;
    return error_fix(err, reply->status == 429 ? "log in to the registry, or use a mirror"
                                               : "try again once the registry has recovered");
}

static char *basic_header(const Login *login)
{
    AUTO_FREE char *pair = xasprintf("%s:%s", login->username, login->password);
    AUTO_FREE char *encoded = base64_encode(pair, strlen(pair));
    return xasprintf("Authorization: Basic %s", encoded);
}

static char *token_url(const Registry *registry, const cJSON *challenge, const char *realm)
{
    AUTO_FREE char *own_scope = xasprintf("repository:%s:pull", registry->ref->repository);
    const char *scope = json_string(challenge, "scope");
    const char *service = json_string(challenge, "service");
    AUTO_LIST StringList scopes = {0};
    Buffer url = {0};

    list_split(&scopes, text_is_empty(scope) ? own_scope : scope, " ");
    buffer_add(&url, realm);
    for (size_t i = 0; i < scopes.count + (service != NULL); i++) {
        AUTO_FREE char *value = url_encode(i < scopes.count ? scopes.items[i] : service, NULL);
        buffer_printf(&url, "%c%s=%s", strchr(url.data, '?') ? '&' : '?',
                      i < scopes.count ? "scope" : "service", value);
    }
    return buffer_take(&url);
}

static int fetch_token(const Registry *registry, Session *session, CURL *handle,
                       const cJSON *challenge, const Login *login, Error *err)
{
    const char *realm = json_string(challenge, "realm");
    if (!realm)
        return error_set(err, PULL_USE_CRI, "the registry names no server for its tokens");
    AUTO_FREE char *url = token_url(registry, challenge, realm);
    AUTO_LIST StringList headers = {0};
    AUTO_REPLY Reply reply = {0};
    if (login)
        list_adopt(&headers, basic_header(login));
    if (transport_send(&session->transport, handle, &(Exchange){url, .headers = &headers}, &reply,
                       err) < 0)
        return error_code(err);
    if (reply.status != 200)
        return explain_status(registry, url, &reply, err);

    AUTO_JSON cJSON *body = cJSON_Parse(buffer_text(&reply.body));
    const char *token = json_string(body, "access_token");
    if (text_is_empty(token))
        token = json_string(body, "token");
    if (text_is_empty(token) || strpbrk(token, "\r\n"))
        return error_set(err, PULL_USE_CRI, "the registry's token server gave no token");
    session->authorization = xasprintf("Authorization: Bearer %s", token);
    return 0;
}

/* Like the kubelet, it tries each login in turn, and goes without only if there is none. */
static int authorize(Registry *registry, Session *session, CURL *handle, const char *url,
                     const Reply *refusal, Error *err)
{
    const cJSON *bearer = json_member(refusal->challenges, "bearer");
    const LoginList *logins = &registry->logins;
    if (!registry->has_sought_logins)
        logins_find(registry->ref, registry->settings, registry->deadline_ms, &registry->logins);
    registry->has_sought_logins = true;

    if (session->authorization && !session->accepted)
        session->login++;
    free(TAKE(session->authorization));
    session->accepted = false;
    session->generation++;

    for (; session->login == 0 || session->login < logins->count; session->login++) {
        const Login *login = logins->count > 0 ? &logins->items[session->login] : NULL;
        if (!bearer && login) {
            session->authorization = basic_header(login);
            return 0;
        }
        int r = bearer ? fetch_token(registry, session, handle, bearer, login, err) : -EACCES;
        if (r != -EACCES)
            return r;
    }
    return explain_status(registry, url, refusal, err);
}

/* The login and the host's own headers are kept from whoever it redirects to. */
static int prepare_headers(Registry *registry, Session *session, const char *url, StringList *ret,
                           unsigned *ret_generation, Error *err)
{
    const Host *host = session->transport.host;
    HOLD(&registry->lock);
    if (!session->transport.authorities && transport_open(&session->transport, err) < 0) {
        transport_close(&session->transport);
        return error_code(err);
    }
    *ret_generation = session->generation;
    if (!url_same_origin(host->url, url))
        return 0;
    for (size_t i = 0; i < host->headers.count; i++)
        list_add(ret, host->headers.items[i]);
    if (session->authorization)
        list_add(ret, session->authorization);
    return 0;
}

/* Returns 1 if the request is worth another try. */
static int handle_status(Registry *registry, Session *session, CURL *handle, const char *url,
                         unsigned generation, const Reply *reply, Error *err)
{
    HOLD(&registry->lock);
    bool is_own = url_same_origin(session->transport.host->url, url);
    bool is_current = generation == session->generation;
    if (reply->status < 400) {
        session->accepted |= is_own && is_current;
        return 0;
    }
    if (is_own && reply->status == 401 && !is_current)
        return 1;
    if (is_own && reply->status == 401)
        return authorize(registry, session, handle, url, reply, err) < 0 ? error_code(err) : 1;

    /* Some registries hide a repository from a login that may not read it. */
    if (is_own && (reply->status == 403 || reply->status == 404) && session->authorization &&
        !session->accepted && session->login + 1 < registry->logins.count) {
        free(TAKE(session->authorization));
        session->generation++;
        session->login++;
        return 1;
    }
    return explain_status(registry, url, reply, err);
}

static int send_following(Registry *registry, CURL *handle, const RegistryRequest *request,
                          Reply *reply, Error *err)
{
    Session *session = &registry->sessions[request->host];
    const Host *host = session->transport.host;
    AUTO_FREE char *own_url =
        xasprintf("%s/%s/%s%s%s", host->url, registry->ref->repository, request->path,
                  host->is_mirror ? "?ns=" : "", host->is_mirror ? registry->ref->host : "");
    AUTO_FREE char *location = xstrdup(request->location);
    bool may_have_expired = location != NULL;

    for (int round = 0; round < ROUND_LIMIT; round++) {
        const char *url = location ? location : own_url;
        AUTO_LIST StringList headers = {0};
        unsigned generation = 0;
        list_add(&headers, request->header);
        if (prepare_headers(registry, session, url, &headers, &generation, err) < 0)
            return error_code(err);
        Exchange exchange = {url, &headers, request->sink, request->stop};
        reply->location = location;
        int sent = transport_send(&session->transport, handle, &exchange, reply, err);
        reply->location = NULL;
        if (sent < 0 && reply->status != 200 && reply->status != 206)
            return sent;

        int r = handle_status(registry, session, handle, url, generation, reply, err);
        if (r < 0 && !may_have_expired)
            return r;
        if (r == 0 && !reply->redirect)
            return sent < 0 || reply->status < 300 ? sent
                                                   : explain_status(registry, url, reply, err);
        if (r <= 0)
            text_replace(&location, r == 0 ? reply->redirect : NULL);
        may_have_expired &= r >= 0;
    }
    (void)error_set(err, -ECONNRESET, "%s keeps redirecting, or asking for a new token",
                    registry->ref->host);
    return error_fix(err, "check the registry's address, and this machine's clock");
}

int registry_send(Registry *registry, CURL *handle, const RegistryRequest *request, Error *err)
{
    AUTO_REPLY Reply reply = {0};
    return send_following(registry, handle, request, &reply, err);
}

static int get_from(Registry *registry, const RegistryRequest *request, const char *digest,
                    Document *ret, Error *err)
{
    AUTO_REPLY Reply reply = {0};
    char hex[SHA256_HEX_SIZE];
    if (send_following(registry, registry->handle, request, &reply, err) < 0) {
        registry->sessions[request->host].unreachable = reply.status == 0;
        return error_code(err);
    }
    if (reply.content_type && strstr(reply.content_type, "manifest.v1+prettyjws"))
        return error_set(err, PULL_USE_CRI, "its manifest has Docker's schema 1");

    const char *expected = digest ? digest : reply.digest;
    if (expected && !text_after(expected, "sha256:"))
        return error_set(err, PULL_USE_CRI, "it has a digest other than SHA-256");
    sha256_hex(buffer_text(&reply.body), reply.body.size, hex);
    if (expected && !text_equal(text_after(expected, "sha256:"), hex)) {
        (void)error_set(err, -EBADMSG, "%s has the digest sha256:%s, not %.80s", request->path, hex,
                        expected);
        return error_fix(err, DAMAGE_FIX);
    }
    *ret = (Document){TAKE(reply.content_type), xasprintf("sha256:%s", hex), reply.body};
    reply.body = (Buffer){0};
    return 0;
}

int registry_get(Registry *registry, const char *kind, const char *reference,
                 const atomic_bool *stop, Document *ret, Error *err)
{
    const char *digest = strchr(reference, ':') ? reference : NULL;
    AUTO_FREE char *path = xasprintf("%s/%s", kind, reference);
    bool has_answer = false;

    (void)error_set(err, PULL_USE_CRI, "no host in hosts.toml may resolve a tag");
    for (size_t i = 0; i < registry->hosts.count; i++) {
        const Host *host = &registry->hosts.items[i];
        if (digest ? registry_next_host(registry, i) != i : !host->can_resolve)
            continue;
        RegistryRequest request = {i, path, .header = "Accept: " MANIFEST_TYPES, .stop = stop};
        Error failure = {0};
        if (get_from(registry, &request, digest, ret, &failure) == 0)
            return 0;
        /* What a host has answered says more than another's silence. */
        if (!has_answer || !registry->sessions[i].unreachable)
            *err = failure;
        has_answer |= !registry->sessions[i].unreachable && !host->is_mirror;
    }
    return error_code(err);
}

void document_clear(Document *document)
{
    free(document->media_type);
    free(document->digest);
    buffer_clear(&document->content);
    *document = (Document){0};
}
