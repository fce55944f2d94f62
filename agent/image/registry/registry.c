#include "image/registry/registry.h"

#include <openssl/x509.h>

#include "base/codec.h"
#include "base/file.h"
#include "base/thread.h"
#include "image/registry/challenge.h"
#include "image/registry/hosts.h"
#include "image/use_cri.h"
#include "net/authorities.h"
#include "net/url.h"

/* Redirects and new tokens, together. */
#define ROUND_LIMIT 20
#define NO_HOST SIZE_MAX

typedef struct Session {
    const Host *host;
    Route route;
    char *pace_name;     /* with the hash of a pod's login, whose quota is not another pod's */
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

/* The first host, from this index on, that may serve blobs; or NO_HOST. */
static size_t next_host(const Registry *registry, size_t first)
{
    size_t last_resort = NO_HOST;
    for (size_t i = first; i < registry->hosts.count; i++) {
        if (!registry->hosts.items[i].can_pull)
            continue;
        if (!registry->sessions[i].unreachable)
            return i;
        last_resort = i;
    }
    return last_resort;
}

int registry_open(const ImageRef *ref, const PullSettings *settings, int64_t deadline_ms,
                  Registry **ret, Error *err)
{
    AUTO_REGISTRY Registry *registry = xmalloc(sizeof(*registry));
    *registry = (Registry){ref, settings, deadline_ms, .handle = http_new_handle()};
    if (!authorities_can_be_shared())
        return error_set(err, PULL_USE_CRI, "this machine's libcurl does not use OpenSSL 3");
    if (hosts_load(settings->hosts_directories, ref->host, &registry->hosts, err) < 0)
        return error_code(err);

    const PodLogin *pod = settings->pod_login;
    AUTO_FREE char *login =
        pod && pod->username ? xasprintf("%s:%s", pod->username, pod->password) : xstrdup("");
    char login_hash[SHA256_HEX_SIZE];
    sha256_hex(login, strlen(login), login_hash);
    registry->sessions = xcalloc(registry->hosts.count + 1, sizeof(Session));
    for (size_t i = 0; i < registry->hosts.count; i++) {
        const Host *host = &registry->hosts.items[i];
        Session *session = &registry->sessions[i];
        *session = (Session){host, .route = {deadline_ms, &settings->proxies,
                                             .skip_verify = host->skip_verify,
                                             .client_certificate = host->client_certificate,
                                             .client_key = host->client_key}};
        session->pace_name = xasprintf("%s %s", host->url, login_hash);
        if (host->ca_files.count > 0 &&
            authorities_load(&host->ca_files, &session->route.authorities, err) < 0)
            return err->code = PULL_USE_CRI;
    }
    if (next_host(registry, 0) == NO_HOST)
        return error_set(err, PULL_USE_CRI, "no host in hosts.toml may pull");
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
        X509_STORE_free(registry->sessions[i].route.authorities);
        free(registry->sessions[i].pace_name);
        free(registry->sessions[i].authorization);
    }
    free(registry->sessions);
    hosts_clear(&registry->hosts);
    logins_clear(&registry->logins);
    free(registry);
}

/* containerd reads more folders of authorities than libcurl does, and URLs in its own way. */
static int send_once(const Session *session, const Exchange *exchange, const char *url,
                     const StringList *headers, Reply *ret, Error *err)
{
    int r = transport_send(&session->route, exchange, url, headers, ret, err);
    return r == 0 || r == -ECANCELED || http_error_is_transient(r) ? r : (err->code = PULL_USE_CRI);
}

static int explain_status(const Registry *registry, const char *url, const Reply *reply, Error *err)
{
    AUTO_FREE char *shown = url_loggable(url);
    AUTO_JSON cJSON *body = cJSON_Parse(buffer_text(&reply->http.body));
    const char *words = json_string(cJSON_GetArrayItem(json_member(body, "errors"), 0), "message");
    (void)error_set(err, -EIO, "%s answers %ld%s%.200s", shown, reply->http.status,
                    words ? ": " : "", words ? words : "");

    if (reply->http.status == 401 || reply->http.status == 403)
        return logins_explain_refusal(&registry->logins, err);
    if (reply->http.status == 404) {
        err->code = -ENOENT;
        return error_fix(err, "check the name and the tag");
    }
    if (!http_status_is_transient(reply->http.status)) {
        err->code = PULL_USE_CRI;
        return error_code(err);
    }
    err->code = -ECONNRESET;
    err->asked_pause_ms = (int)http_retry_after_ms(http_header(&reply->http, "Retry-After"));
    return error_fix(err, reply->http.status == 429 ? "log in to the registry, or use a mirror"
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

static int fetch_token(const Registry *registry, Session *session, const Exchange *refused,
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
    Exchange exchange = {refused->handle, .stop = refused->stop};
    if (send_once(session, &exchange, url, &headers, &reply, err) < 0)
        return error_code(err);
    if (reply.http.status != 200)
        return explain_status(registry, url, &reply, err);

    AUTO_JSON cJSON *body = cJSON_Parse(buffer_text(&reply.http.body));
    const char *token = json_string(body, "access_token");
    if (text_is_empty(token))
        token = json_string(body, "token");
    if (text_is_empty(token) || strpbrk(token, "\r\n"))
        return error_set(err, PULL_USE_CRI, "the registry's token server gave no token");
    session->authorization = xasprintf("Authorization: Bearer %s", token);
    return 0;
}

/* Like the kubelet, it tries each login in turn, and goes without only if there is none. */
static int authorize(Registry *registry, Session *session, const Exchange *exchange,
                     const char *url, const Reply *refusal, Error *err)
{
    AUTO_JSON cJSON *challenges = cJSON_CreateObject();
    for (size_t i = 0; i < refusal->http.headers.count; i++) {
        const char *value = http_header_value(refusal->http.headers.items[i], "WWW-Authenticate");
        if (value)
            challenge_parse(value, challenges);
    }
    const cJSON *bearer = json_member(challenges, "bearer");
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
        int r = bearer ? fetch_token(registry, session, exchange, bearer, login, err) : -EACCES;
        if (r != -EACCES)
            return r;
    }
    return explain_status(registry, url, refusal, err);
}

/* The login and the host's own headers are kept from whoever it redirects to. */
static unsigned prepare_headers(Registry *registry, const Session *session, const char *url,
                                StringList *ret)
{
    HOLD(&registry->lock);
    if (!url_same_origin(session->host->url, url))
        return session->generation;
    for (size_t i = 0; i < session->host->headers.count; i++)
        list_add(ret, session->host->headers.items[i]);
    if (session->authorization)
        list_add(ret, session->authorization);
    return session->generation;
}

/* Returns 1 if the request is worth another try. */
static int handle_status(Registry *registry, Session *session, const Exchange *exchange,
                         const char *url, unsigned generation, const Reply *reply, Error *err)
{
    HOLD(&registry->lock);
    bool is_own = url_same_origin(session->host->url, url);
    bool is_current = generation == session->generation;
    if (reply->http.status < 400) {
        session->accepted |= is_own && is_current;
        return 0;
    }
    if (is_own && reply->http.status == 401 && !is_current)
        return 1;
    if (is_own && reply->http.status == 401)
        return authorize(registry, session, exchange, url, reply, err) < 0 ? error_code(err) : 1;

    /* Some registries hide a repository from a login that may not read it. */
    if (is_own && (reply->http.status == 403 || reply->http.status == 404) &&
        session->authorization && !session->accepted &&
        session->login + 1 < registry->logins.count) {
        free(TAKE(session->authorization));
        session->generation++;
        session->login++;
        return 1;
    }
    return explain_status(registry, url, reply, err);
}

/* path is below the repository. */
static int send_following(Registry *registry, Session *session, const char *path,
                          const Exchange *exchange, Reply *reply, Error *err)
{
    const Host *host = session->host;
    AUTO_FREE char *own_url =
        xasprintf("%s/%s/%s%s%s", host->url, registry->ref->repository, path,
                  host->is_mirror ? "?ns=" : "", host->is_mirror ? registry->ref->host : "");
    bool may_have_expired = reply->location != NULL;

    for (int round = 0; round < ROUND_LIMIT; round++) {
        const char *url = reply->location ? reply->location : own_url;
        AUTO_LIST StringList headers = {0};
        unsigned generation = prepare_headers(registry, session, url, &headers);
        int sent = send_once(session, exchange, url, &headers, reply, err);
        if (sent < 0 && reply->http.status != 200 && reply->http.status != 206)
            return sent;

        int r = handle_status(registry, session, exchange, url, generation, reply, err);
        if (r < 0 && (!may_have_expired || http_status_is_transient(reply->http.status)))
            return r;
        if (r == 0 && !reply->redirect)
            return sent < 0 || reply->http.status < 300 ? sent
                                                        : explain_status(registry, url, reply, err);
        if (r <= 0)
            text_replace(&reply->location, r == 0 ? reply->redirect : NULL);
        may_have_expired &= r >= 0;
    }
    (void)error_set(err, -ECONNRESET, "%s keeps redirecting, or asking for a new token",
                    registry->ref->host);
    return error_fix(err, "check the registry's address, and this machine's clock");
}

static Session *session_at(Registry *registry, size_t place)
{
    size_t index = next_host(registry, 0);
    for (; place > 0 && index != NO_HOST; place--)
        index = next_host(registry, index + 1);
    return index == NO_HOST ? NULL : &registry->sessions[index];
}

static const char *source_host(void *registry, size_t place)
{
    const Session *session = session_at(registry, place);
    return session ? session->pace_name : NULL;
}

static int source_send(void *registry, const RangeRequest *request, Reply *reply, Error *err)
{
    return send_following(registry, session_at(registry, request->place), request->object,
                          &request->exchange, reply, err);
}

Source registry_source(Registry *registry)
{
    return (Source){source_host, source_send, registry, .deadline_ms = registry->deadline_ms};
}

static int get_from(Registry *registry, Session *session, const char *path,
                    const Exchange *exchange, Document *ret, Error *err)
{
    AUTO_REPLY Reply reply = {0};
    char hex[SHA256_HEX_SIZE];
    if (send_following(registry, session, path, exchange, &reply, err) < 0) {
        session->unreachable = reply.http.status == 0;
        return error_code(err);
    }
    const char *type = http_header(&reply.http, "Content-Type");
    if (type && strstr(type, "manifest.v1+prettyjws"))
        return error_set(err, PULL_USE_CRI, "its manifest has Docker's schema 1");

    const char *expected =
        strchr(path, ':') ? path_name(path) : http_header(&reply.http, "Docker-Content-Digest");
    if (exchange->is_head) {
        ret->digest = xstrdup(expected);
        return 0;
    }
    if (expected && !text_after(expected, "sha256:"))
        return error_set(err, PULL_USE_CRI, "it has a digest other than SHA-256");
    sha256_hex(buffer_text(&reply.http.body), reply.http.body.size, hex);
    if (expected && !text_equal(text_after(expected, "sha256:"), hex)) {
        (void)error_set(err, -EBADMSG, "%s has the digest sha256:%s, not %.80s", path, hex,
                        expected);
        return error_fix(err, DAMAGE_FIX);
    }
    *ret = (Document){type ? xstrndup(type, strcspn(type, "; ")) : NULL,
                      xasprintf("sha256:%s", hex), reply.http.body};
    reply.http.body = (Buffer){0};
    return 0;
}

static int get_from_any(Registry *registry, const char *path, const Exchange *exchange,
                        Document *ret, Error *err)
{
    bool has_answer = false;
    (void)error_set(err, PULL_USE_CRI, "no host in hosts.toml may resolve a tag");
    for (size_t i = 0; i < registry->hosts.count; i++) {
        Session *session = &registry->sessions[i];
        if (strchr(path, ':') ? next_host(registry, i) != i : !session->host->can_resolve)
            continue;
        Error failure = {0};
        if (get_from(registry, session, path, exchange, ret, &failure) == 0)
            return 0;
        /* What a host has answered says more than another's silence. */
        if (!has_answer || !session->unreachable)
            *err = failure;
        has_answer |= !session->unreachable && !session->host->is_mirror;
    }
    return error_code(err);
}

int registry_get(Registry *registry, const char *kind, const char *reference,
                 const atomic_bool *stop, Document *ret, Error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", kind, reference);
    Exchange exchange = {registry->handle, "Accept: " MANIFEST_TYPES, .stop = stop};
    return get_from_any(registry, path, &exchange, ret, err);
}

char *registry_find_digest(Registry *registry, const char *reference, const atomic_bool *stop)
{
    AUTO_FREE char *path = xasprintf("manifests/%s", reference);
    Exchange exchange = {registry->handle, "Accept: " MANIFEST_TYPES, .stop = stop,
                         .is_head = true};
    Document document = {0};
    Error ignored = {0};
    (void)get_from_any(registry, path, &exchange, &document, &ignored);
    return document.digest;
}

void document_clear(Document *document)
{
    free(document->media_type);
    free(document->digest);
    buffer_clear(&document->content);
    *document = (Document){0};
}
