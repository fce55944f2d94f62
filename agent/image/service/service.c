#include "image/service/service.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/footprint.h"
#include "base/thread.h"
#include "image/service/pod_pull.h"
#include "net/authorities.h"
#include "net/grpc_server.h"
#include "types/paths.h"

#define TEND_SECONDS 2
/* Longer than the downloader keeps its connections and its memory. */
#define SETTLING_MS (8 * SECOND_MS)

typedef struct Service {
    PodPuller puller;
    ContainerdSettings containerd;
    _Atomic int64_t worked_ms; /* when a pull last ended */
    atomic_bool stopping;
} Service;

static void forward(const Service *service, GrpcTask *task)
{
    AUTO_GRPC GrpcClient *client = NULL;
    Error err = {0};
    if (grpc_connect(service->containerd.socket_path, clock_now_ms(), &client, &err) < 0 ||
        grpc_forward(client, task->method, &task->request, &task->cancelled, &task->answer, &err) <
            0)
        grpc_parcel_set_status(&task->answer, GRPC_UNAVAILABLE, err.message);
}

static void answer(void *context, GrpcTask *task)
{
    Service *service = context;
    bool is_pull = text_equal(task->method, "/runtime.v1.ImageService/PullImage");
    bool is_answered = is_pull && pod_pull_answer(&service->puller, task);
    if (is_pull)
        service->worked_ms = clock_now_ms();
    if (!is_answered && !task->cancelled)
        forward(service, task);
}

/* What can wait until the kubelet is being answered. containerd may not be up yet. */
static void *warm_up(void *context)
{
    const Service *service = context;
    Error ignored = {0};
    while (!service->stopping && pull_sweep(service->containerd.socket_path, &ignored) < 0)
        clock_sleep_ms(SECOND_MS / 4);
    if (authorities_can_be_shared())
        authorities_preload();
    return NULL;
}

int image_service_run(Error *err)
{
    if (sd_listen_fds(true) != 1) {
        (void)error_set(err, -EINVAL, "systemd has passed no socket");
        return error_fix(err, "set 'podPulls: gpuboot', which starts this as " IMAGE_SERVICE_UNIT);
    }
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    footprint_prepare();

    Service service = {.worked_ms = clock_now_ms()};
    GrpcServer *server = NULL;
    containerd_settings_read(&service.containerd);
    pod_puller_open(&service.puller, service.containerd.socket_path);
    GrpcService calls = {.context = &service, .change_fd = -1, .handle_others = answer};
    int r = grpc_server_adopt(SD_LISTEN_FDS_START, &calls, &server, err);
    if (r == 0) {
        (void)sd_notify(false, "READY=1");
        pthread_t warming = thread_start("warm-up", warm_up, &service);
        while (sigtimedwait(&stop, NULL, &(struct timespec){.tv_sec = TEND_SECONDS}) < 0) {
            (void)sd_notify(false, "WATCHDOG=1");
            if (clock_now_ms() < service.worked_ms + SETTLING_MS)
                footprint_shrink();
        }
        service.stopping = true;
        grpc_server_stop(&server);
        pthread_join(warming, NULL);
    }
    pod_puller_close(&service.puller);
    containerd_settings_clear(&service.containerd);
    return r;
}
