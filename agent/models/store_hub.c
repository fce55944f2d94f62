/* The Hugging Face Hub, by the requests that huggingface_hub makes when it does not use Xet. */
#include <stdio.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/redact.h"
#include "models/store.h"
#include "net/download.h"
#include "net/patience.h"
#include "net/site.h"
#include "net/url.h"

#define DEFAULT_ENDPOINT "https://huggingface.co"
#define PAGE_LIMIT 2000
#define SHA1_LENGTH 40
#define SHA256_LENGTH 64
/* The length of the Hub's windows. */
#define LONGEST_RATE_PAUSE_S 300

typedef struct HubStore {
    ModelStore store; /* first, so that it leads here */
    const ModelSource *source;
    const char *token;
    const char *token_place;
    Site site;
    char *commit;
} HubStore;

static bool is_hex(const char *text, size_t length)
{
    return text && strlen(text) == length && strspn(text, "0123456789abcdef") == length;
}

static int explain_denial(const HubStore *hub, bool is_gated, Error *err)
{
    const char *name = hub->source->place;
    if (is_gated) {
        (void)error_set(err, -EACCES, "the repository %s is gated, and %s", name,
                        hub->token ? "the token has no access to it" : "there is no token");
        return error_fix(err,
                         "accept its terms at " DEFAULT_ENDPOINT
                         "/%s, and give a token of that account by %s",
                         name, hub->token_place);
    }
    (void)error_set(err, -EACCES, "the repository %s does not exist, or %s", name,
                    hub->token ? "the token is not valid for it"
                               : "is private and there is no token");
    return error_fix(err, "check its name, and give a token that may read it by %s",
                     hub->token_place);
}

static int explain(const HubStore *hub, const char *url, const Reply *reply, Error *err)
{
    const HttpResponse *http = &reply->http;
    const char *code = http_header(http, "X-Error-Code"),
               *said = http_header(http, "X-Error-Message");
    bool is_from_hub = !reply->location || url_same_origin(reply->location, hub->site.home);
    if (text_equal(code, "GatedRepo") || text_equal(code, "RepoNotFound") ||
        (is_from_hub && http->status == 401))
        return explain_denial(hub, text_equal(code, "GatedRepo"), err);
    if (text_equal(code, "RevisionNotFound")) {
        (void)error_set(err, -ENOENT, "the repository %s has no revision %s", hub->source->place,
                        hub->source->part);
        return error_fix(err, "name a branch, a tag or a commit after the '@'");
    }

    Error plain = {0};
    (void)site_explain(url, http, &plain);
    AUTO_FREE char *reason =
        said && !(hub->token && strstr(said, hub->token)) ? redact_urls(said) : NULL;
    (void)error_set(err, http->status == 403 ? -EACCES : plain.code, "%s%s%.300s", plain.message,
                    reason ? ": " : "", reason ? text_one_line(reason) : "");
    /* It reads "api";r=0;t=55, with the seconds to wait. */
    const char *limit = http_header(http, "RateLimit"), *wait = limit ? strstr(limit, ";t=") : NULL;
    err->asked_pause_ms = plain.asked_pause_ms;
    if (http->status != 429)
        return error_fix(err, "check HF_ENDPOINT, the token's rights, and any proxy on the way to "
                              "the Hub and its CDN");
    if (wait)
        err->asked_pause_ms =
            (int)(MIN(strtoul(wait + 3, NULL, 10), LONGEST_RATE_PAUSE_S) * SECOND_MS);
    return error_fix(err,
                     "give a token by %s, which has a higher rate limit, or copy the model to S3",
                     hub->token_place);
}

static int send_to(const HubStore *hub, const Site *site, const Exchange *exchange, const char *url,
                   Reply *reply, Error *err)
{
    int r = site_send(site, exchange, url, reply, err);
    return r < 0 || reply_has_content(reply) ? r : explain(hub, url, reply, err);
}

static int refuse_answer(Error *err)
{
    (void)error_set(err, -EINVAL, "the answer is no listing of the Hub's");
    return error_fix(err, "check HF_ENDPOINT, and that no proxy answers in place of the Hub");
}

/* From a header such as `<URL>; rel="next"`. NULL on the last page. */
static char *next_page(const HttpResponse *response)
{
    const char *links = http_header(response, "Link");
    const char *relation = links ? strstr(links, "rel=\"next\"") : NULL;
    const char *start = relation ? memrchr(links, '<', (size_t)(relation - links)) : NULL;
    return start ? xstrndup(start + 1, strcspn(start + 1, ">")) : NULL;
}

/* Replaces *url by that of the next page. */
static int ask(const HubStore *hub, CURL *handle, char **url, cJSON **ret, Error *err)
{
    Site site = hub->site;
    AUTO_REPLY Reply reply = {0};
    for (Retry retry = patience_new(site.route.deadline_ms, 0);;) {
        site.route.deadline_ms = clock_within(REQUEST_TIMEOUT_MS, hub->site.route.deadline_ms);
        if (send_to(hub, &site, &(Exchange){.handle = handle}, *url, &reply, err) == 0)
            break;
        if (!patience_wait(&retry, err, NULL))
            return error_code(err);
    }
    free(*url);
    *url = next_page(&reply.http);
    return json_parse(buffer_text(&reply.http.body), reply.http.body.size, ret, err) < 0
               ? refuse_answer(err)
               : 0;
}

/* A file's version is its checksum. A gated repository hides that from whoever has no access. */
static int add_entry(const HubStore *hub, const cJSON *entry, Listing *listing, Error *err)
{
    if (!json_string(entry, "type") || !json_string(entry, "path"))
        return refuse_answer(err);
    if (!text_equal(json_string(entry, "type"), "file"))
        return 0;
    bool is_large = cJSON_IsObject(json_member(entry, "lfs"));
    const char *id = json_string(entry, is_large ? "lfs.oid" : "oid");
    AUTO_FREE char *version = is_hex(id, is_large ? SHA256_LENGTH : SHA1_LENGTH)
                                  ? xstrdup(id)
                                  : xasprintf("in %s", hub->commit);
    return listing_add(listing, json_string(entry, "path"), version, json_int(entry, "size", -1),
                       err);
}

static int list_with(HubStore *hub, CURL *handle, Listing *listing, Error *err)
{
    AUTO_FREE char *revision = url_encode(hub->source->part, NULL);
    AUTO_FREE char *url =
        xasprintf("%s/api/models/%s/revision/%s", hub->site.home, hub->source->place, revision);
    AUTO_JSON cJSON *about = NULL;
    if (ask(hub, handle, &url, &about, err) < 0)
        return error_code(err);
    if (!is_hex(json_string(about, "sha"), SHA1_LENGTH))
        return refuse_answer(err);
    text_replace(&hub->commit, json_string(about, "sha"));
    log_info("%s is the commit %s", listing->model->source, hub->commit);

    free(url);
    url = xasprintf("%s/api/models/%s/tree/%s?recursive=true", hub->site.home, hub->source->place,
                    hub->commit);
    for (int count = 0; url; count++) {
        AUTO_JSON cJSON *page = NULL;
        const cJSON *entry = NULL;
        if (ask(hub, handle, &url, &page, err) < 0)
            return error_code(err);
        if (!cJSON_IsArray(page) || count == PAGE_LIMIT)
            return refuse_answer(err);
        cJSON_ArrayForEach (entry, page) {
            if (add_entry(hub, entry, listing, err) < 0)
                return error_code(err);
        }
    }
    return 0;
}

static int list(ModelStore *store, Listing *listing, Error *err)
{
    CURL *handle = http_new_handle();
    int r = list_with((HubStore *)store, handle, listing, err);
    curl_easy_cleanup(handle);
    return r;
}

static const char *file_host(void *context, size_t place)
{
    return place == 0 ? ((HubStore *)((RemoteFile *)context)->store)->site.home : NULL;
}

static int file_send(void *context, const RangeRequest *request, Reply *reply, Error *err)
{
    const HubStore *hub = (HubStore *)((RemoteFile *)context)->store;
    AUTO_FREE char *path = url_encode(request->object, "/");
    AUTO_FREE char *url =
        xasprintf("%s/%s/resolve/%s/%s", hub->site.home, hub->source->place, hub->commit, path);
    Site site = hub->site;
    site.signs_range = ((RemoteFile *)context)->file->size > FILE_BLOCK_SIZE;
    return send_to(hub, &site, &request->exchange, url, reply, err);
}

static int open_file(RemoteFile *remote, Source *ret, Error *err)
{
    (void)err;
    const char *version = remote->file->version;
    remote->checksum.algorithm = is_hex(version, SHA256_LENGTH) ? ALGORITHM_SHA256
                                 : is_hex(version, SHA1_LENGTH) ? ALGORITHM_GIT
                                                                : ALGORITHM_NONE;
    snprintf(remote->checksum.hex, sizeof(remote->checksum.hex), "%s", version);
    *ret = (Source){file_host, file_send, remote,
                    .deadline_ms = ((HubStore *)remote->store)->site.route.deadline_ms};
    return 0;
}

static void free_store(ModelStore *store)
{
    HubStore *hub = (HubStore *)store;
    free((char *)hub->site.home);
    free((char *)hub->site.login);
    free(hub->commit);
    free(hub);
}

ModelStore *store_for_hub(const ModelSource *source, const char *token, const char *token_place,
                          int64_t deadline_ms)
{
    const char *endpoint =
        text_is_empty(getenv("HF_ENDPOINT")) ? DEFAULT_ENDPOINT : getenv("HF_ENDPOINT");
    const char *ca_file = text_is_empty(getenv("SSL_CERT_FILE")) ? NULL : getenv("SSL_CERT_FILE");
    HubStore *hub = xmalloc(sizeof(HubStore));
    *hub =
        (HubStore){{list, open_file, .free = free_store},
                   source,
                   token,
                   token_place,
                   .site = {{deadline_ms, .ca_file = ca_file},
                            token ? xasprintf("Authorization: Bearer %s", token) : NULL,
                            xstrndup(endpoint, strlen(endpoint) - text_ends_with(endpoint, "/"))}};
    return &hub->store;
}
