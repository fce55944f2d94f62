#include "offer/dra_socket.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/codec.h"
#include "base/file.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/thread.h"
#include "net/grpc_client.h"
#include "net/grpc_server.h"
#include "net/http.h"
#include "offer/arena.h"
#include "offer/kubelet_api.pb-c.h"
#include "offer/pod_resources.h"
#include "state/gpu_inventory.h"

/* Not that of NVIDIA's driver, so that neither replaces the other unnoticed. */
#define SOCKET_NAME DRA_DRIVER "-gpuboot.sock"
#define REGISTRATION "/pluginregistration.Registration/"
#define SERVICE "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"
/* The kubelet waits for 45 seconds, and after a failure for a minute or more. */
#define PREPARE_TIMEOUT_MS (35 * SECOND_MS)
#define CANCEL_LOOK_MS 100

struct DraSocket {
    GrpcServer *server;
    char *path;
    int change_fd;
    atomic_bool is_registered;
    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t supplied;
    DraStock stock;
    KubeClient *client; /* NULL while a call has it */
    KubeClient *newest_client;
};

char *dra_registry_path(const char *kubelet_root)
{
    return kubelet_path(kubelet_root, "plugins_registry");
}

bool dra_has_rival(const char *kubelet_root)
{
    AUTO_FREE char *registry = dra_registry_path(kubelet_root);
    AUTO_LIST StringList names = {0};
    Error ignored = {0};
    (void)file_list_directory(registry, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", registry, names.items[i]);
        AUTO_GRPC GrpcClient *client = NULL;
        if (text_after(names.items[i], DRA_DRIVER) && !text_equal(names.items[i], SOCKET_NAME) &&
            grpc_connect(path, clock_now_ms(), &client, &ignored) == 0)
            return true;
    }
    return false;
}

static int give_info(void *context, const void *request, Buffer *reply, Error *err)
{
    Kubelet__PluginInfo info = KUBELET__PLUGIN_INFO__INIT;
    (void)context, (void)request, (void)err;
    info.type = "DRAPlugin";
    info.name = DRA_DRIVER;
    info.services = (char *[]){"v1.DRAPlugin"};
    info.n_services = 1;
    grpc_reply(reply, &info.base);
    return 0;
}

static int take_status(void *context, const void *request, Buffer *reply, Error *err)
{
    DraSocket *socket = context;
    const Kubelet__RegistrationStatus *status = request;
    Kubelet__Nothing nothing = KUBELET__NOTHING__INIT;
    (void)err;
    if (status->is_registered)
        log_info("registered the DRA driver " DRA_DRIVER);
    else
        log_warning("the kubelet refuses the DRA driver: %s", status->error);
    socket->is_registered = status->is_registered;
    (void)eventfd_write(socket->change_fd, 1);
    grpc_reply(reply, &nothing.base);
    return 0;
}

/* An empty outcome for each. */
static Kubelet__Outcomes *new_outcomes(StringList *arena, const Kubelet__Claims *claims)
{
    Kubelet__Outcomes *outcomes = arena_message(arena, &kubelet__outcomes__descriptor);
    ARENA_LIST(arena, outcomes->claims, outcomes->n_claims = claims->n_claims);
    for (size_t i = 0; i < claims->n_claims; i++) {
        outcomes->claims[i] = arena_message(arena, &kubelet__claim_outcome__descriptor);
        outcomes->claims[i]->uid = claims->claims[i]->uid;
        outcomes->claims[i]->outcome = arena_message(arena, &kubelet__outcome__descriptor);
    }
    return outcomes;
}

/* Preparing has changed nothing on the node, so there is nothing to undo. */
static int unprepare(void *context, const void *request, Buffer *reply, Error *err)
{
    AUTO_LIST StringList arena = {0};
    (void)context, (void)err;
    grpc_reply(reply, &new_outcomes(&arena, request)->base);
    return 0;
}

/* After a reboot the kubelet asks before the GPUs have been checked. NULL after a vain wait. */
static KubeClient *borrow_client(DraSocket *socket, const GrpcTask *task, int64_t deadline_ms)
{
    HOLD(&socket->lock);
    while ((!socket->client || !socket->stock.devices) && !task->cancelled &&
           clock_left_ms(deadline_ms) > 0)
        thread_wait(&socket->supplied, &socket->lock, clock_within(CANCEL_LOOK_MS, deadline_ms));
    return socket->stock.devices ? TAKE(socket->client) : NULL;
}

static void return_client(DraSocket *socket, KubeClient *client)
{
    HOLD(&socket->lock);
    if (client == socket->newest_client)
        socket->client = client;
    else
        kube_client_free(&client);
    pthread_cond_broadcast(&socket->supplied);
}

/* The API server denies a claim to the node until it has seen the pod's binding. */
static int get_claim(DraSocket *socket, const GrpcTask *task, const Kubelet__Claim *wanted,
                     int64_t deadline_ms, cJSON **ret, Error *err)
{
    AUTO_FREE char *space = url_encode(wanted->space, NULL);
    AUTO_FREE char *name = url_encode(wanted->name, NULL);
    AUTO_FREE char *path =
        xasprintf("apis/resource.k8s.io/v1/namespaces/%s/resourceclaims/%s", space, name);
    Retry retry = {deadline_ms, .longest_pause_ms = SECOND_MS};
    int r;
    do {
        KubeClient *client = borrow_client(socket, task, deadline_ms);
        if (!client) {
            (void)error_set(err, -EAGAIN, "the node's GPUs are not ready");
            return error_fix(err, "see the Node's condition GpuNodeReady");
        }
        r = kube_request(client, "GET", path, NULL, ret, err);
        return_client(socket, client);
    } while (r < 0 && r != -ENOENT && !task->cancelled && retry_wait(&retry));
    if (r < 0 || text_equal(json_string(*ret, "metadata.uid"), wanted->uid))
        return r;
    (void)error_set(err, -ESTALE, "another claim has taken its name");
    return error_fix(err, "delete the pod");
}

static int grant(DraSocket *socket, const cJSON *claim, StringList *arena, Kubelet__Outcome *ret,
                 Error *err)
{
    const cJSON *results = json_at(claim, "status.allocation.devices.results"), *result = NULL;
    HOLD(&socket->lock);
    if (dra_claim_check(claim, &socket->stock, err) < 0)
        return error_code(err);
    ARENA_LIST(arena, ret->devices, (size_t)cJSON_GetArraySize(results));
    cJSON_ArrayForEach (result, results) {
        if (!dra_result_is_ours(result))
            continue;
        Kubelet__PreparedDevice *device =
            arena_message(arena, &kubelet__prepared_device__descriptor);
        ret->devices[ret->n_devices++] = device;
        device->pool = arena_text(arena, json_string(result, "pool"));
        device->name = arena_text(arena, json_string(result, "device"));
        device->share_id = arena_text(arena, json_string(result, "shareID"));
        ARENA_LIST(arena, device->cdi_names, device->n_cdi_names = 1);
        list_adopt(arena, *device->cdi_names = xasprintf(GPU_CDI_KIND "=%s", device->name));
        /* A container names the request, and not its subrequest. */
        ARENA_LIST(arena, device->requests, device->n_requests = 1);
        *device->requests = arena_text(arena, json_string(result, "request"));
        (*device->requests)[strcspn(*device->requests, "/")] = '\0';
    }
    return 0;
}

/* In a thread of its own, since it waits for the API server. */
static void prepare(void *context, GrpcTask *task)
{
    int64_t deadline_ms = clock_now_ms() + PREPARE_TIMEOUT_MS;
    AUTO_LIST StringList arena = {0};
    AUTO_MESSAGE Kubelet__Claims *claims =
        text_equal(task->method, SERVICE "NodePrepareResources")
            ? (Kubelet__Claims *)grpc_wire_unpack(&task->request.messages,
                                                  &kubelet__claims__descriptor)
            : NULL;
    grpc_parcel_set_status(&task->answer, claims ? GRPC_OK : GRPC_UNIMPLEMENTED, NULL);
    if (!claims)
        return;
    Kubelet__Outcomes *outcomes = new_outcomes(&arena, claims);
    for (size_t i = 0; i < claims->n_claims; i++) {
        Kubelet__Outcome *outcome = outcomes->claims[i]->outcome;
        AUTO_JSON cJSON *claim = NULL;
        Error err = {0};
        if (get_claim(context, task, claims->claims[i], deadline_ms, &claim, &err) == 0 &&
            grant(context, claim, &arena, outcome, &err) == 0)
            continue;
        list_adopt(&arena, outcome->error =
                               text_one_line(xasprintf("%s; %s", err.message, error_remedy(&err))));
        log_warning("the claim %s/%s: %s", claims->claims[i]->space, claims->claims[i]->name,
                    outcome->error);
    }
    grpc_wire_pack(&task->answer.messages, &outcomes->base);
}

static const GrpcMethod methods[] = {
    {REGISTRATION "GetInfo", &kubelet__nothing__descriptor, give_info, false},
    {REGISTRATION "NotifyRegistrationStatus", &kubelet__registration_status__descriptor,
     take_status, false},
    {SERVICE "NodeUnprepareResources", &kubelet__claims__descriptor, unprepare, false},
};

int dra_socket_open(const char *kubelet_root, int change_fd, DraSocket **ret, Error *err)
{
    AUTO_FREE char *registry = dra_registry_path(kubelet_root);
    *ret = xmalloc(sizeof(**ret));
    **ret = (DraSocket){.path = xasprintf("%s/" SOCKET_NAME, registry),
                        change_fd,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        PTHREAD_COND_INITIALIZER};
    GrpcService service = {methods, ARRAY_SIZE(methods), *ret, .change_fd = -1, prepare};
    if (file_make_directory(registry, err) == 0 &&
        grpc_server_start((*ret)->path, &service, &(*ret)->server, err) == 0)
        return 0;
    dra_socket_close(ret);
    return error_code(err);
}

void dra_socket_close(DraSocket **socket_ref)
{
    AUTO_FREE DraSocket *socket = TAKE(*socket_ref);
    if (!socket)
        return;
    grpc_server_stop(&socket->server);
    kube_client_free(&socket->client);
    cJSON_Delete(socket->stock.devices);
    cJSON_Delete(socket->stock.faults);
    free(socket->path);
}

bool dra_socket_is_listening(const DraSocket *socket)
{
    return socket && file_exists(socket->path);
}

bool dra_socket_is_registered(DraSocket *socket)
{
    return socket && socket->is_registered;
}

void dra_socket_supply(DraSocket *socket, const DraStock *stock, const KubeTarget *target)
{
    HOLD(&socket->lock);
    cJSON_Delete(socket->stock.devices);
    cJSON_Delete(socket->stock.faults);
    socket->stock = (DraStock){cJSON_Duplicate(stock->devices, true),
                               cJSON_Duplicate(stock->faults, true), stock->uses_mps};
    if (kube_target_is_known(target) &&
        (!socket->newest_client || !kube_client_is_for(socket->newest_client, target))) {
        kube_client_free(&socket->client);
        socket->client = socket->newest_client = kube_client_new(target);
    }
    pthread_cond_broadcast(&socket->supplied);
}
