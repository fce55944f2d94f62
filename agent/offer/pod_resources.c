#include "offer/pod_resources.h"

#include "base/clock.h"
#include "base/file.h"
#include "net/grpc_client.h"
#include "offer/kubelet_api.pb-c.h"
#include "types/config.h"

#define CHECKPOINT_LIMIT (64 << 20)

char *kubelet_path(const char *kubelet_root, const char *name)
{
    return xasprintf("%s/%s", kubelet_root ? kubelet_root : "/var/lib/kubelet", name);
}

static int ask(const char *kubelet_root, const char *method,
               const ProtobufCMessageDescriptor *reply_type, void *ret_reply, Error *err)
{
    AUTO_FREE char *path = kubelet_path(kubelet_root, "pod-resources/kubelet.sock");
    AUTO_GRPC GrpcClient *client = NULL;
    Kubelet__Nothing nothing = KUBELET__NOTHING__INIT;
    GrpcCall call = {method, .request = &nothing.base, .reply_type = reply_type,
                     .deadline_ms = clock_now_ms() + SECOND_MS};
    if (grpc_connect(path, clock_now_ms(), &client, err) < 0)
        return error_code(err);
    return grpc_call(client, &call, ret_reply, err);
}

static void add_devices(KubeletDevices *ret, Kubelet__ResourceDevices *const *lists, size_t count,
                        const char *pod)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < lists[i]->n_ids; j++)
            *ARRAY_APPEND(ret->items, ret->count) = (KubeletDevice){
                xstrdup(lists[i]->resource), xstrdup(lists[i]->ids[j]), xstrdup(pod)};
    }
}

static void add_claims(KubeletDevices *ret, const Kubelet__ContainerResources *container,
                       const char *pod)
{
    for (size_t i = 0; i < container->n_claims; i++) {
        for (size_t j = 0; j < container->claims[i]->n_devices; j++) {
            const Kubelet__ClaimedDevice *device = container->claims[i]->devices[j];
            *ARRAY_APPEND(ret->items, ret->count) =
                (KubeletDevice){xstrdup(device->driver), xstrdup(device->name), xstrdup(pod)};
        }
    }
}

int pod_resources_held(const char *kubelet_root, KubeletDevices *ret, Error *err)
{
    AUTO_MESSAGE Kubelet__Pods *reply = NULL;
    if (ask(kubelet_root, "/v1.PodResourcesLister/List", &kubelet__pods__descriptor, &reply, err) <
        0)
        return error_code(err);
    for (size_t i = 0; i < reply->n_pods; i++) {
        const Kubelet__PodResources *pod = reply->pods[i];
        AUTO_FREE char *name = xasprintf("%s/%s", pod->space, pod->name);
        for (size_t j = 0; j < pod->n_containers; j++) {
            add_devices(ret, pod->containers[j]->devices, pod->containers[j]->n_devices, name);
            add_claims(ret, pod->containers[j], name);
        }
    }
    return 0;
}

int pod_resources_allocatable(const char *kubelet_root, KubeletDevices *ret, Error *err)
{
    AUTO_MESSAGE Kubelet__Allocatable *reply = NULL;
    if (ask(kubelet_root, "/v1.PodResourcesLister/GetAllocatableResources",
            &kubelet__allocatable__descriptor, &reply, err) < 0)
        return error_code(err);
    add_devices(ret, reply->devices, reply->n_devices, NULL);
    return 0;
}

bool pod_resources_is_gpu(const char *resource)
{
    return text_after(resource, "nvidia.com/gpu") || text_after(resource, "nvidia.com/mig-") ||
           text_equal(resource, DRA_DRIVER);
}

/* Its checkpoint is JSON in a string, in a form that changes between releases. */
bool pod_resources_has_gpu_claims(const char *kubelet_root)
{
    AUTO_FREE char *path = kubelet_path(kubelet_root, "dra_manager_state");
    AUTO_BUFFER Buffer checkpoint = {0};
    Error none = {0};
    (void)file_read(path, CHECKPOINT_LIMIT, &checkpoint, &none);
    return strstr(buffer_text(&checkpoint), "\"" DRA_DRIVER);
}

bool kubelet_devices_have(const KubeletDevices *devices, const char *id)
{
    for (size_t i = 0; i < devices->count; i++) {
        if (text_equal(devices->items[i].id, id))
            return true;
    }
    return false;
}

void kubelet_devices_clear(KubeletDevices *devices)
{
    for (size_t i = 0; i < devices->count; i++) {
        free(devices->items[i].resource);
        free(devices->items[i].id);
        free(devices->items[i].pod);
    }
    free(devices->items);
    *devices = (KubeletDevices){0};
}

int pod_resources_check_no_gpu_is_held(const char *kubelet_root, Error *err)
{
    AUTO_KUBELET_DEVICES KubeletDevices held = {0};
    Error no_kubelet = {0};
    (void)pod_resources_held(kubelet_root, &held, &no_kubelet);
    for (size_t i = 0; i < held.count; i++) {
        if (!pod_resources_is_gpu(held.items[i].resource))
            continue;
        (void)error_set(err, -EBUSY, "the pod %s holds a GPU", held.items[i].pod);
        return error_fix(err, "drain the node first");
    }
    return 0;
}
