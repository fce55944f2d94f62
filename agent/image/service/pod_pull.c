#include "image/service/pod_pull.h"

#include "base/clock.h"
#include "base/log.h"
#include "image/containerd/cri_api.pb-c.h"
#include "image/use_cri.h"
#include "state/pull_marks.h"

#define HANDLER_ANNOTATION "io.containerd.cri.runtime-handler"

void pod_puller_open(PodPuller *ret, const char *socket_path)
{
    *ret = (PodPuller){socket_path, .unpacker.downloader = downloader_new()};
    pull_marks_take(&ret->suspects);
}

void pod_puller_close(PodPuller *puller)
{
    downloader_free(puller->unpacker.downloader);
    list_clear(&puller->suspects);
}

static bool names_runtime_handler(const Cri__PullRequest *request)
{
    for (size_t i = 0; request->sandbox && i < request->sandbox->n_annotations; i++) {
        if (text_equal(request->sandbox->annotations[i]->key, HANDLER_ANNOTATION))
            return true;
    }
    return !text_is_empty(request->image->runtime_handler);
}

static int pull_as_asked(PodPuller *puller, const Cri__PullRequest *request, Pull *pull, Error *err)
{
    const Cri__Login *login = request->login;
    if (names_runtime_handler(request))
        return error_set(err, PULL_USE_CRI, "the pod names a runtime handler to pull for");
    if (login && (text_is_empty(login->username) || text_is_empty(login->password) ||
                  !text_is_empty(login->server_address)))
        return error_set(err, PULL_USE_CRI, "its login is not a plain user name and password");
    if (list_contains(&puller->suspects, pull->name))
        return error_set(err, PULL_USE_CRI, "the service crashed while it was being pulled");

    PodLogin given = {login ? login->username : NULL, login ? login->password : NULL};
    AUTO_FREE char *mark = pull_mark_set(pull->name);
    int r = pull_for_pod(&puller->unpacker, puller->socket_path, &given, pull, err);
    pull_mark_clear(mark);
    return r;
}

bool pod_pull_answer(PodPuller *puller, GrpcTask *task)
{
    AUTO_MESSAGE Cri__PullRequest *request = (Cri__PullRequest *)grpc_wire_unpack(
        &task->request.messages, &cri__pull_request__descriptor);
    AUTO_FREE char *name = NULL;
    Error err = {0};
    if (!request || !request->image || image_ref_normalize(request->image->image, &name, &err) < 0)
        return false;

    int64_t start_ms = clock_now_ms();
    Pull pull = {name, .cancelled = &task->cancelled};
    int r = pull_as_asked(puller, request, &pull, &err);
    if (r == 0) {
        Cri__PullReply reply = CRI__PULL_REPLY__INIT;
        reply.image_ref = pull.image.id;
        grpc_wire_pack(&task->answer.messages, &reply.base);
        grpc_parcel_set_status(&task->answer, GRPC_OK, NULL);
        pull_log_success(&pull, start_ms);
    } else if (task->cancelled) {
        log_info("the pull of %s is cancelled", name);
    } else {
        log_info("%s goes through the CRI: %s", name, err.message);
    }
    cri_image_clear(&pull.image);
    return r == 0;
}
