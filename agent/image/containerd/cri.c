#include "image/containerd/cri.h"

#include "base/clock.h"
#include "base/retry.h"
#include "format/json.h"
#include "image/containerd/cri_api.pb-c.h"
#include "image/containerd/runtime_call.h"
#include "image/registry/logins.h"
#include "image/use_cri.h"

/* containerd answers a question from its memory. */
#define QUESTION_TIMEOUT_MS (20 * SECOND_MS)

/* The variable reads like "cuda>=12.2 brand=tesla,driver>=470". */
static char *find_cuda_needed(const cJSON *info)
{
    AUTO_LIST StringList variables = {0};
    json_strings(info, "imageSpec.config.Env", &variables);
    for (size_t i = 0; i < variables.count; i++) {
        const char *value = text_after(variables.items[i], "NVIDIA_REQUIRE_CUDA=");
        const char *version = value ? strstr(value, "cuda>=") : NULL;
        if (!version)
            continue;
        version += strlen("cuda>=");
        return xstrndup(version, strspn(version, "0123456789."));
    }
    return NULL;
}

static cJSON *parse_info(const Cri__StatusReply *reply)
{
    for (size_t i = 0; i < reply->n_info; i++) {
        if (text_equal(reply->info[i]->key, "info"))
            return cJSON_Parse(reply->info[i]->value);
    }
    return NULL;
}

int cri_image_status(GrpcClient *client, const char *name, int64_t deadline_ms, CriImage *ret,
                     Error *err)
{
    Cri__ImageSpec spec = CRI__IMAGE_SPEC__INIT;
    Cri__StatusRequest request = CRI__STATUS_REQUEST__INIT;
    spec.image = (char *)name;
    request.image = &spec;
    request.verbose = true;
    GrpcCall call = {"/runtime.v1.ImageService/ImageStatus", .request = &request.base,
                     .reply_type = &cri__status_reply__descriptor, .deadline_ms = deadline_ms};

    AUTO_MESSAGE Cri__StatusReply *reply = NULL;
    Retry retry = {.deadline_ms = deadline_ms, .first_pause_ms = 10, .longest_pause_ms = 500};
    while (runtime_call(client, call, QUESTION_TIMEOUT_MS, &reply, err) < 0) {
        if (err->code == -ENOSYS)
            return error_fix(err, "containerd's CRI plugin has not loaded: correct "
                                  "containerd.config; 'journalctl -u containerd' says why");
        if (!strstr(err->message, "not initialized") || !retry_wait(&retry))
            return error_code(err);
    }
    cri_image_clear(ret);
    if (!reply->image)
        return 0;
    AUTO_JSON cJSON *info = parse_info(reply);
    *ret = (CriImage){true, reply->image->pinned, xstrdup(reply->image->id),
                      .chain_id = xstrdup(json_string(info, "chainID")),
                      .cuda_needed = find_cuda_needed(info)};
    for (size_t i = 0; i < reply->image->n_repo_digests; i++)
        list_add(&ret->repo_digests, reply->image->repo_digests[i]);
    return 0;
}

void cri_image_clear(CriImage *image)
{
    free(image->id);
    list_clear(&image->repo_digests);
    free(image->chain_id);
    free(image->cuda_needed);
    *image = (CriImage){0};
}

static bool says_any(const char *text, const char *const *phrases)
{
    while (*phrases && !strstr(text, *phrases))
        phrases++;
    return *phrases != NULL;
}

/* containerd passes the registry's answer on only as text. */
static int explain_pull_failure(const LoginList *logins, Error *err)
{
    const char *text = err->message;
    if (strstr(text, "no space left")) {
        err->code = -ENOSPC;
        return error_fix(err, SPACE_FIX);
    }
    if (says_any(text, (const char *[]){"401 Unauthorized", "403 Forbidden", "pull access denied",
                                        "no basic auth credentials", NULL}))
        return logins_explain_refusal(logins, err);
    if (says_any(text, (const char *[]){"unexpected commit digest", "unexpected commit size",
                                        "wrong diff id", NULL})) {
        err->code = -EBADMSG;
        return error_fix(err, DAMAGE_FIX);
    }
    /* Where containerd streams a layer, a broken connection is worded the same way. */
    if (strstr(text, "failed to extract layer") &&
        !says_any(text, (const char *[]){"read tcp", "context ", NULL})) {
        err->code = -EBADMSG;
        return error_fix(err,
                         "containerd cannot unpack that layer: build the image again, and push it");
    }
    if (err->code == -ENOENT)
        return error_fix(err, "check the name and the tag, and that it is built for this CPU");
    if (err->code == -EAGAIN)
        return error_code(err);
    return error_fix(err, "check that the node has a route to the registry");
}

static int pull_as(GrpcClient *client, const char *name, const Login *login, int64_t deadline_ms,
                   Error *err)
{
    Cri__ImageSpec spec = CRI__IMAGE_SPEC__INIT;
    Cri__Login auth = CRI__LOGIN__INIT;
    Cri__PullRequest request = CRI__PULL_REQUEST__INIT;
    spec.image = (char *)name;
    request.image = &spec;
    if (login) {
        auth.username = login->username;
        auth.password = login->password;
        request.login = &auth;
    }
    GrpcCall call = {"/runtime.v1.ImageService/PullImage", .request = &request.base,
                     .deadline_ms = deadline_ms};
    return runtime_call(client, call, NO_DEADLINE, NULL, err);
}

int cri_pull(GrpcClient *client, const char *name, const PullSettings *settings,
             int64_t deadline_ms, Error *err)
{
    AUTO_IMAGE_REF ImageRef ref = {0};
    AUTO_LOGINS LoginList logins = {0};
    if (image_ref_parse(name, &ref, err) < 0)
        return error_code(err);
    logins_find(&ref, settings, deadline_ms, &logins);

    size_t i = 0;
    while (pull_as(client, name, logins.count > 0 ? &logins.items[i] : NULL, deadline_ms, err) <
           0) {
        int r = explain_pull_failure(&logins, err);
        if (++i >= logins.count || (r != -EACCES && r != -ENOENT))
            return r;
    }
    return 0;
}

int cri_remove_image(GrpcClient *client, const char *name, int64_t deadline_ms, Error *err)
{
    Cri__ImageSpec spec = CRI__IMAGE_SPEC__INIT;
    Cri__StatusRequest request = CRI__STATUS_REQUEST__INIT;
    spec.image = (char *)name;
    request.image = &spec;
    GrpcCall call = {"/runtime.v1.ImageService/RemoveImage", .request = &request.base,
                     .deadline_ms = deadline_ms};
    return runtime_call(client, call, NO_DEADLINE, NULL, err);
}

int cri_snapshotter_directory(GrpcClient *client, int64_t deadline_ms, char **ret, Error *err)
{
    Cri__Nothing request = CRI__NOTHING__INIT;
    GrpcCall call = {"/runtime.v1.ImageService/ImageFsInfo", .request = &request.base,
                     .reply_type = &cri__filesystems__descriptor, .deadline_ms = deadline_ms};
    AUTO_MESSAGE Cri__Filesystems *reply = NULL;
    if (runtime_call(client, call, QUESTION_TIMEOUT_MS, &reply, err) < 0)
        return error_code(err);
    bool is_named = reply->n_for_images > 0 && reply->for_images[0]->id;
    *ret = xstrdup(is_named ? reply->for_images[0]->id->mountpoint : "");
    return 0;
}

int cri_image_is_used(GrpcClient *client, const CriImage *image, int64_t deadline_ms, Error *err)
{
    Cri__Nothing request = CRI__NOTHING__INIT;
    GrpcCall call = {"/runtime.v1.RuntimeService/ListContainers", .request = &request.base,
                     .reply_type = &cri__containers__descriptor, .deadline_ms = deadline_ms};
    AUTO_MESSAGE Cri__Containers *reply = NULL;
    if (runtime_call(client, call, QUESTION_TIMEOUT_MS, &reply, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < reply->n_items; i++) {
        const Cri__Container *container = reply->items[i];
        if (text_equal(container->image_ref, image->id) ||
            list_contains(&image->repo_digests, container->image_ref) ||
            (container->image && text_equal(container->image->image, image->id)))
            return 1;
    }
    return 0;
}

int cri_ping(GrpcClient *client, int64_t deadline_ms, Error *err)
{
    Cri__Nothing request = CRI__NOTHING__INIT;
    GrpcCall call = {"/runtime.v1.RuntimeService/Version", .request = &request.base,
                     .deadline_ms = deadline_ms};
    return grpc_call(client, &call, NULL, err);
}

int cri_network_is_ready(GrpcClient *client, int64_t deadline_ms, Error *err)
{
    Cri__Nothing request = CRI__NOTHING__INIT;
    GrpcCall call = {"/runtime.v1.RuntimeService/Status", .request = &request.base,
                     .reply_type = &cri__runtime_status_reply__descriptor,
                     .deadline_ms = deadline_ms};
    AUTO_MESSAGE Cri__RuntimeStatusReply *reply = NULL;
    if (runtime_call(client, call, QUESTION_TIMEOUT_MS, &reply, err) < 0)
        return error_code(err);
    for (size_t i = 0; reply->conditions && i < reply->conditions->n_items; i++) {
        if (text_equal(reply->conditions->items[i]->type, "NetworkReady"))
            return reply->conditions->items[i]->status;
    }
    return 0;
}
