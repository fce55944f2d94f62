#include "offer/plugin.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/file.h"
#include "gpu/mps.h"
#include "net/grpc_client.h"
#include "net/grpc_server.h"
#include "offer/arena.h"
#include "offer/kubelet_api.pb-c.h"

#define SERVICE "/v1beta1.DevicePlugin/"
/* The socket can be there a moment before the kubelet listens on it. */
#define CONNECT_TIMEOUT_MS 200
/* Short, since `serve` waits for it, once for each resource. */
#define REGISTER_TIMEOUT_MS (2 * SECOND_MS)

struct Plugin {
    pthread_mutex_t lock; /* of the resource, against the server's thread */
    Resource resource;
    char *socket_path;
    GrpcServer *server;
    int change_fd;
};

static int give_options(void *context, const void *request, Buffer *reply, Error *err)
{
    Kubelet__Options options = KUBELET__OPTIONS__INIT;
    (void)context, (void)request, (void)err;
    options.picks_devices = true;
    grpc_reply(reply, &options.base);
    return 0;
}

static int list_devices(void *context, const void *request, Buffer *reply, Error *err)
{
    Plugin *plugin = context;
    AUTO_LIST StringList arena = {0};
    Kubelet__DeviceList list = KUBELET__DEVICE_LIST__INIT;
    (void)request, (void)err;
    pthread_mutex_lock(&plugin->lock);
    ARENA_LIST(&arena, list.devices, plugin->resource.count);
    for (; list.n_devices < plugin->resource.count; list.n_devices++) {
        const OfferedDevice *offered = &plugin->resource.devices[list.n_devices];
        Kubelet__Device *device = arena_message(&arena, &kubelet__device__descriptor);
        list.devices[list.n_devices] = device;
        device->id = offered->id;
        device->health = offered->healthy ? "Healthy" : "Unhealthy";
        if (offered->numa_node < 0)
            continue;
        device->topology = arena_message(&arena, &kubelet__topology__descriptor);
        ARENA_LIST(&arena, device->topology->nodes, device->topology->n_nodes = 1);
        device->topology->nodes[0] = arena_message(&arena, &kubelet__numa_node__descriptor);
        device->topology->nodes[0]->id = offered->numa_node;
    }
    grpc_reply(reply, &list.base);
    pthread_mutex_unlock(&plugin->lock);
    return 0;
}

static int choose_devices(void *context, const void *request, Buffer *reply, Error *err)
{
    Plugin *plugin = context;
    const Kubelet__Choices *choices = request;
    AUTO_LIST StringList arena = {0};
    Kubelet__Assignments answer = KUBELET__ASSIGNMENTS__INIT;
    (void)err;
    pthread_mutex_lock(&plugin->lock);
    ARENA_LIST(&arena, answer.containers, choices->n_containers);
    for (; answer.n_containers < choices->n_containers; answer.n_containers++) {
        const Kubelet__Choice *choice = choices->containers[answer.n_containers];
        AUTO_LIST StringList chosen = {0};
        for (size_t i = 0; i < choice->n_required; i++)
            list_add(&chosen, choice->required[i]);
        resource_choose(&plugin->resource, &(StringList){choice->available, choice->n_available},
                        choice->size > 0 ? (size_t)choice->size : 0, &chosen);

        Kubelet__DeviceIds *ids = arena_message(&arena, &kubelet__device_ids__descriptor);
        answer.containers[answer.n_containers] = ids;
        ARENA_LIST(&arena, ids->ids, chosen.count);
        for (; ids->n_ids < chosen.count; ids->n_ids++)
            list_adopt(&arena, ids->ids[ids->n_ids] = xstrdup(chosen.items[ids->n_ids]));
    }
    pthread_mutex_unlock(&plugin->lock);
    grpc_reply(reply, &answer.base);
    return 0;
}

/* Takes over value. */
static void add_variable(StringList *arena, Kubelet__Grant *grant, char *name, char *value)
{
    Kubelet__Pair *pair = arena_message(arena, &kubelet__pair__descriptor);
    pair->key = name;
    list_adopt(arena, pair->value = value);
    grant->environment[grant->n_environment++] = pair;
}

static void add_mount(StringList *arena, Kubelet__Grant *grant, char *host_path, char *path)
{
    Kubelet__Mount *mount = arena_message(arena, &kubelet__mount__descriptor);
    mount->host_path = host_path;
    mount->container_path = path;
    grant->mounts[grant->n_mounts++] = mount;
}

/* The daemon enforces the limits. The variables let a pod see them. */
static void grant_mps(StringList *arena, const Resource *resource, const OfferedDevice *device,
                      Kubelet__Grant *grant)
{
    Buffer memory = {0};
    for (size_t i = 0; i < grant->n_cdi_devices; i++)
        buffer_printf(&memory, "%s%zu=%dM", i ? "," : "", i, device->memory_limit_mib);
    ARENA_LIST(arena, grant->environment, 3);
    ARENA_LIST(arena, grant->mounts, 2);
    add_variable(arena, grant, "CUDA_MPS_PIPE_DIRECTORY", xstrdup(MPS_CONTAINER_PIPE));
    add_variable(arena, grant, "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", buffer_take(&memory));
    add_variable(arena, grant, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
                 xasprintf("%d", mps_thread_percent(resource->sharing.replicas)));
    add_mount(arena, grant, MPS_PIPE_DIRECTORY, MPS_CONTAINER_PIPE);
    add_mount(arena, grant, MPS_SHM_DIRECTORY, "/dev/shm");
}

static int grant_devices(StringList *arena, const Resource *resource, const Kubelet__DeviceIds *ids,
                         Kubelet__Grant *grant, Error *err)
{
    if (resource->sharing.fail_requests_greater_than_one && ids->n_ids > 1)
        return error_set(err, -EINVAL,
                         "a container asks for %zu of %s, which are shares of a GPU; "
                         "ask for 1",
                         ids->n_ids, resource->name);
    AUTO_LIST StringList names = {0};
    const OfferedDevice *device = NULL;
    ARENA_LIST(arena, grant->cdi_devices, ids->n_ids);
    for (size_t i = 0; i < ids->n_ids; i++) {
        device = resource_find(resource, ids->ids[i]);
        if (!device || !device->healthy)
            return error_set(err, -ENOENT,
                             "%s has no healthy device %s; see the Node's condition "
                             "GpuNodeReady",
                             resource->name, ids->ids[i]);
        if (list_contains(&names, device->cdi_name))
            continue;
        list_add(&names, device->cdi_name);
        Kubelet__CdiDevice *cdi = arena_message(arena, &kubelet__cdi_device__descriptor);
        cdi->name = device->cdi_name;
        grant->cdi_devices[grant->n_cdi_devices++] = cdi;
    }
    if (device && resource->sharing.mode == SHARING_MPS)
        grant_mps(arena, resource, device, grant);
    return 0;
}

static int allocate_devices(void *context, const void *request, Buffer *reply, Error *err)
{
    Plugin *plugin = context;
    const Kubelet__Assignments *wanted = request;
    AUTO_LIST StringList arena = {0};
    Kubelet__Grants grants = KUBELET__GRANTS__INIT;
    int r = 0;
    pthread_mutex_lock(&plugin->lock);
    ARENA_LIST(&arena, grants.containers, wanted->n_containers);
    for (size_t i = 0; i < wanted->n_containers && r == 0; i++) {
        grants.containers[grants.n_containers++] =
            arena_message(&arena, &kubelet__grant__descriptor);
        r = grant_devices(&arena, &plugin->resource, wanted->containers[i], grants.containers[i],
                          err);
    }
    if (r == 0)
        grpc_reply(reply, &grants.base);
    pthread_mutex_unlock(&plugin->lock);
    return r;
}

static const GrpcMethod methods[] = {
    {SERVICE "GetDevicePluginOptions", &kubelet__nothing__descriptor, give_options, false},
    {SERVICE "ListAndWatch", &kubelet__nothing__descriptor, list_devices, true},
    {SERVICE "GetPreferredAllocation", &kubelet__choices__descriptor, choose_devices, false},
    {SERVICE "Allocate", &kubelet__assignments__descriptor, allocate_devices, false},
};

Plugin *plugin_new(Resource *resource, int change_fd)
{
    Plugin *plugin = xmalloc(sizeof(*plugin));
    *plugin = (Plugin){
        PTHREAD_MUTEX_INITIALIZER, *resource,
        xasprintf(PLUGIN_DIRECTORY "/" PLUGIN_SOCKET_PREFIX "%s.sock", path_name(resource->name)),
        .change_fd = change_fd};
    *resource = (Resource){0};
    return plugin;
}

void plugin_free(Plugin **plugin)
{
    if (!*plugin)
        return;
    grpc_server_stop(&(*plugin)->server);
    resource_clear(&(*plugin)->resource);
    free((*plugin)->socket_path);
    free(TAKE(*plugin));
}

const Resource *plugin_resource(const Plugin *plugin)
{
    return &plugin->resource;
}

void plugin_update(Plugin *plugin, Resource *resource)
{
    bool changed = !resource_equal(&plugin->resource, resource);
    resource_succeed(resource, &plugin->resource);
    pthread_mutex_lock(&plugin->lock);
    resource_clear(&plugin->resource);
    plugin->resource = *resource;
    *resource = (Resource){0};
    pthread_mutex_unlock(&plugin->lock);
    if (changed)
        plugin_list_again(plugin);
}

void plugin_list_again(Plugin *plugin)
{
    if (plugin->server)
        grpc_server_refresh(plugin->server);
}

bool plugin_is_listening(const Plugin *plugin)
{
    return plugin->server && file_exists(plugin->socket_path);
}

bool plugin_is_followed(const Plugin *plugin)
{
    return plugin->server && grpc_server_open_streams(plugin->server) > 0;
}

int plugin_register(Plugin *plugin, Error *err)
{
    AUTO_GRPC GrpcClient *kubelet = NULL;
    GrpcService service = {methods, ARRAY_SIZE(methods), plugin, .change_fd = plugin->change_fd};
    if (grpc_connect(PLUGIN_DIRECTORY "/" KUBELET_SOCKET_NAME, clock_now_ms() + CONNECT_TIMEOUT_MS,
                     &kubelet, err) < 0)
        return err->code = -ENOTCONN;
    grpc_server_stop(&plugin->server);
    if (grpc_server_start(plugin->socket_path, &service, &plugin->server, err) < 0)
        return error_code(err);

    Kubelet__Options options = KUBELET__OPTIONS__INIT;
    Kubelet__Registration registration = KUBELET__REGISTRATION__INIT;
    options.picks_devices = true;
    registration.version = "v1beta1";
    registration.socket_name = (char *)path_name(plugin->socket_path);
    registration.resource = plugin->resource.name;
    registration.options = &options;
    GrpcCall call = {"/v1beta1.Registration/Register", .request = &registration.base,
                     .deadline_ms = clock_now_ms() + REGISTER_TIMEOUT_MS};
    if (grpc_call(kubelet, &call, NULL, err) == 0)
        return 0;
    (void)error_wrap(err, "register %s with the kubelet", plugin->resource.name);
    return error_fix(err, "see 'journalctl -u kubelet'");
}
