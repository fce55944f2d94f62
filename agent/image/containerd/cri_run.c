#include "image/containerd/cri_run.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/retry.h"
#include "image/containerd/cri_api.pb-c.h"

#define SERVICE "/runtime.v1.RuntimeService/"
#define LOG_NAME "log"
#define LOG_SIZE_LIMIT (1 << 20)
#define SHOWN_LOG_SIZE 600
#define REMOVAL_TIMEOUT_MS (20 * SECOND_MS)

enum {
    NAMESPACE_OF_CONTAINER = 1,
    NAMESPACE_OF_NODE = 2,
    SANDBOX_READY = 0,
    STATE_EXITED = 2,
    EXIT_BY_SIGKILL = 137,
};

/* ret_id may be NULL. */
static int call(GrpcClient *client, const char *method, const ProtobufCMessage *request,
                int64_t deadline_ms, Cri__Id **ret_id, Error *err)
{
    GrpcCall question = {method, .request = request,
                         .reply_type = ret_id ? &cri__id__descriptor : NULL,
                         .deadline_ms = deadline_ms};
    return grpc_call(client, &question, ret_id, err);
}

static int create(GrpcClient *client, const CriRun *run, Cri__Sandbox *sandbox, char *sandbox_id,
                  Cri__Id **ret, Error *err)
{
    AUTO_FREE Cri__Mount *mounts = xcalloc(run->mount_count + 1, sizeof(Cri__Mount));
    AUTO_FREE Cri__Mount **mount_list = xcalloc(run->mount_count + 1, sizeof(Cri__Mount *));
    for (size_t i = 0; i < run->mount_count; i++) {
        cri__mount__init(mount_list[i] = &mounts[i]);
        mounts[i].host_path = run->mounts[i].host_path;
        mounts[i].container_path = run->mounts[i].container_path;
        mounts[i].is_read_only = true;
    }
    Cri__Metadata metadata = CRI__METADATA__INIT;
    Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;
    Cri__Id device = CRI__ID__INIT;
    Cri__Nothing root = CRI__NOTHING__INIT;
    Cri__ContainerSecurity security = CRI__CONTAINER_SECURITY__INIT;
    Cri__ContainerSystem system = CRI__CONTAINER_SYSTEM__INIT;
    Cri__ContainerConfig config = CRI__CONTAINER_CONFIG__INIT;
    Cri__ContainerRequest request = CRI__CONTAINER_REQUEST__INIT;
    metadata.name = "main";
    image.image = (char *)run->image;
    device.id = (char *)run->cdi_device;
    security.namespaces = sandbox->system->security->namespaces;
    security.root_as_user = &root;
    system.security = &security;
    config.metadata = &metadata;
    config.image = &image;
    config.command = run->command->items;
    config.n_command = run->command->count;
    config.mounts = mount_list;
    config.n_mounts = run->mount_count;
    config.log_path = LOG_NAME;
    config.system = &system;
    config.cdi_devices = (Cri__Id *[]){&device};
    config.n_cdi_devices = 1;
    request.sandbox_id = sandbox_id;
    request.config = &config;
    request.sandbox = sandbox;
    return call(client, SERVICE "CreateContainer", &request.base, run->deadline_ms, ret, err);
}

/* Each line of the log starts with a time, a stream and a tag. The caller frees it. */
static char *read_last_words(const char *directory)
{
    AUTO_FREE char *path = xasprintf("%s/" LOG_NAME, directory);
    AUTO_BUFFER Buffer log = {0}, words = {0};
    AUTO_LIST StringList lines = {0};
    Error none = {0};
    (void)file_read(path, LOG_SIZE_LIMIT, &log, &none);
    list_split(&lines, buffer_text(&log), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *text = lines.items[i];
        for (int field = 0; field < 3; field++)
            (void)strsep(&text, " ");
        buffer_printf(&words, "%s ", text ? text : "");
    }
    return text_one_line(xstrdup(buffer_text(&words) +
                                 (words.size > SHOWN_LOG_SIZE ? words.size - SHOWN_LOG_SIZE : 0)));
}

/* The CRI's stream of events has one reader, and that is the kubelet. */
static int wait_for_exit(GrpcClient *client, const CriRun *run, const Cri__Id *container,
                         Error *err)
{
    GrpcCall question = {SERVICE "ContainerStatus", .request = &container->base,
                         .reply_type = &cri__container_state_reply__descriptor,
                         .deadline_ms = run->deadline_ms};
    Retry retry = {run->deadline_ms, .first_pause_ms = 10, .longest_pause_ms = 20};
    do {
        AUTO_MESSAGE Cri__ContainerStateReply *reply = NULL;
        if (grpc_call(client, &question, &reply, err) < 0)
            return error_code(err);
        if (!reply->status || reply->status->state != STATE_EXITED)
            continue;
        if (reply->status->exit_code == 0)
            return 0;
        AUTO_FREE char *words = read_last_words(run->log_directory);
        return error_set(err, reply->status->exit_code == EXIT_BY_SIGKILL ? CRI_RUN_STOPPED : -EIO,
                         "it exited with %d: %s", reply->status->exit_code, words);
    } while (retry_wait(&retry));
    return error_set(err, -ETIMEDOUT, "it did not end in time");
}

static int run_in(GrpcClient *client, const CriRun *run, Cri__Sandbox *sandbox, char *sandbox_id,
                  Error *err)
{
    AUTO_MESSAGE Cri__Id *container = NULL;
    return create(client, run, sandbox, sandbox_id, &container, err) < 0 ||
                   call(client, SERVICE "StartContainer", &container->base, run->deadline_ms, NULL,
                        err) < 0
               ? error_code(err)
               : wait_for_exit(client, run, container, err);
}

static bool is_stopped(GrpcClient *client, const Cri__Id *sandbox)
{
    AUTO_MESSAGE Cri__SandboxStateReply *reply = NULL;
    Error err = {0};
    GrpcCall question = {SERVICE "PodSandboxStatus", .request = &sandbox->base,
                         .reply_type = &cri__sandbox_state_reply__descriptor,
                         .deadline_ms = clock_now_ms() + REMOVAL_TIMEOUT_MS};
    int r = grpc_call(client, &question, &reply, &err);
    return r == -ENOENT || (r == 0 && reply->status && reply->status->state != SANDBOX_READY);
}

int cri_run(GrpcClient *client, const CriRun *run, Error *err)
{
    /* Unique, since one that a crash has left stays until the kubelet collects it. */
    AUTO_FREE char *uid =
        xasprintf("gpuboot-%lld-%lld", (long long)time(NULL), (long long)clock_now_ms());
    Cri__Metadata metadata = CRI__METADATA__INIT;
    Cri__Namespaces namespaces = CRI__NAMESPACES__INIT;
    Cri__SandboxSecurity security = CRI__SANDBOX_SECURITY__INIT;
    Cri__SandboxSystem system = CRI__SANDBOX_SYSTEM__INIT;
    Cri__Sandbox sandbox = CRI__SANDBOX__INIT;
    Cri__SandboxRequest request = CRI__SANDBOX_REQUEST__INIT;
    metadata.name = metadata.space = "gpuboot";
    metadata.uid = uid;
    namespaces.network = NAMESPACE_OF_NODE;
    namespaces.pid = NAMESPACE_OF_CONTAINER;
    security.namespaces = &namespaces;
    system.cgroup_parent = "/system.slice";
    system.security = &security;
    sandbox.metadata = &metadata;
    sandbox.log_directory = (char *)run->log_directory;
    sandbox.system = &system;
    request.sandbox = &sandbox;

    AUTO_MESSAGE Cri__Id *started = NULL;
    if (file_make_directory(run->log_directory, err) < 0 ||
        call(client, SERVICE "RunPodSandbox", &request.base, run->deadline_ms, &started, err) < 0)
        return error_code(err);
    int r = run_in(client, run, &sandbox, started->id, err);
    if (r < 0 && is_stopped(client, started))
        r = err->code = CRI_RUN_STOPPED;
    Error removal = {0};
    if (call(client, SERVICE "RemovePodSandbox", &started->base,
             clock_now_ms() + REMOVAL_TIMEOUT_MS, NULL, &removal) < 0 ||
        file_remove_tree(run->log_directory, &removal) < 0)
        log_warning("the kubelet will have to remove the sandbox %s: %s", started->id,
                    removal.message);
    return r;
}
