#include "image/cri.h"

#include "aws/ecr.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/retry.h"
#include "image/cri_api.pb-c.h"

#define PINNED_LABEL "io.cri-containerd.pinned"

/* The variable reads like "cuda>=12.2 brand=tesla,driver>=470". */
static char *find_cuda_needed(const Cri__StatusReply *reply)
{
    for (size_t i = 0; i < reply->n_info; i++) {
        AUTO_JSON cJSON *info = cJSON_Parse(reply->info[i]->value);
        AUTO_LIST StringList variables = {0};
        json_strings(info, "imageSpec.config.Env", &variables);
        for (size_t j = 0; j < variables.count; j++) {
            const char *value = text_after(variables.items[j], "NVIDIA_REQUIRE_CUDA=");
            const char *version = value ? strstr(value, "cuda>=") : NULL;
            if (!version)
                continue;
            version += strlen("cuda>=");
            return xstrndup(version, strspn(version, "0123456789."));
        }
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
    while (grpc_call(client, &call, &reply, err) < 0) {
        if (err->code == -ENOSYS)
            return error_fix(err, "containerd's CRI plugin has not loaded: correct "
                                  "containerd.config; 'journalctl -u containerd' says why");
        if (!strstr(err->message, "not initialized") || !retry_wait(&retry))
            return error_default_fix(err, "see 'journalctl -u containerd'");
    }
    cri_image_clear(ret);
    *ret = (CriImage){reply->image != NULL, reply->image && reply->image->pinned,
                      find_cuda_needed(reply)};
    return 0;
}

void cri_image_clear(CriImage *image)
{
    free(image->cuda_needed);
    *image = (CriImage){0};
}

/* containerd passes the registry's answer on only as text. */
static int explain_pull_failure(Error *err)
{
    const char *text = err->message;
    if (strstr(text, "no space left")) {
        err->code = -ENOSPC;
        return error_fix(err, "give the node a larger volume");
    }
    if (strstr(text, "401 Unauthorized") || strstr(text, "403 Forbidden") ||
        strstr(text, "pull access denied") || strstr(text, "no basic auth credentials")) {
        err->code = -EACCES;
        return error_fix(err, "check the name; imagePullSecrets are out of reach at boot, so use "
                              "ECR or a login in containerd's config, or let the pod pull it");
    }
    if (err->code == -ENOENT)
        return error_fix(err, "check the name and the tag, and that it is built for this CPU");
    return error_default_fix(err, "check that the node has a route to the registry");
}

int cri_pull(GrpcClient *client, const char *name, int64_t deadline_ms, Error *err)
{
    AUTO_FREE char *host = xstrndup(name, strcspn(name, "/"));
    AUTO(ecr_login_clear) EcrLogin ecr = {0};
    if (ecr_is_private_registry(host) && ecr_login(host, deadline_ms, &ecr, err) < 0)
        return error_code(err);

    Cri__ImageSpec spec = CRI__IMAGE_SPEC__INIT;
    Cri__Login login = CRI__LOGIN__INIT;
    Cri__PullRequest request = CRI__PULL_REQUEST__INIT;
    spec.image = (char *)name;
    login.username = ecr.username;
    login.password = ecr.password;
    request.image = &spec;
    request.login = ecr.username ? &login : NULL;
    GrpcCall call = {"/runtime.v1.ImageService/PullImage", .request = &request.base,
                     .deadline_ms = deadline_ms};
    return grpc_call(client, &call, NULL, err) < 0 ? explain_pull_failure(err) : 0;
}

int cri_pin(GrpcClient *client, const char *name, int64_t deadline_ms, Error *err)
{
    Cri__Pair label = CRI__PAIR__INIT;
    Cri__ImageRecord record = CRI__IMAGE_RECORD__INIT;
    Cri__FieldMask mask = CRI__FIELD_MASK__INIT;
    Cri__UpdateRequest request = CRI__UPDATE_REQUEST__INIT;
    label.key = PINNED_LABEL;
    label.value = "pinned";
    record.name = (char *)name;
    record.target = &(Cri__FieldMask)CRI__FIELD_MASK__INIT;
    record.n_labels = 1;
    record.labels = (Cri__Pair *[]){&label};
    mask.n_paths = 1;
    mask.paths = (char *[]){"labels." PINNED_LABEL};
    request.image = &record;
    request.mask = &mask;
    GrpcCall call = {"/containerd.services.images.v1.Images/Update",
                     (const char *[]){"containerd-namespace", "k8s.io", NULL}, &request.base,
                     .deadline_ms = deadline_ms};
    return grpc_call(client, &call, NULL, err) < 0 ? error_wrap(err, "pin %s", name) : 0;
}
