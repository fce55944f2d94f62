/* Asks the kubelet's pod-resources API which devices it has, of any plugin, and who holds them. */
#pragma once

#include "base/error.h"

/* A path in the kubelet's directory. kubelet_root may be NULL. The caller frees it. */
char *kubelet_path(const char *kubelet_root, const char *name);

typedef struct KubeletDevice {
    char *resource; /* or the DRA driver's name */
    char *id;
    char *pod; /* "NAMESPACE/NAME"; NULL in the list of allocatable devices */
} KubeletDevice;

typedef struct KubeletDevices {
    KubeletDevice *items;
    size_t count;
} KubeletDevices;

/*
 * Both append to ret, and fail within a second if the kubelet does not answer. kubelet_root is its
 * --root-dir, or NULL for the default.
 */

/* What its pods hold. A kubelet that has just started lists no pods until it has heard of them. */
int pod_resources_held(const char *kubelet_root, KubeletDevices *ret, Error *err);
/* The healthy devices that it can give to pods, held or not. */
int pod_resources_allocatable(const char *kubelet_root, KubeletDevices *ret, Error *err);

/* Fails with -EBUSY if a pod holds a GPU. A kubelet that does not answer has no pods. */
int pod_resources_check_no_gpu_is_held(const char *kubelet_root, Error *err);
/* Whether the resource is a GPU, a share of one or a MIG device. */
bool pod_resources_is_gpu(const char *resource);
/* Whether the kubelet has a claim of a GPU that it is yet to unprepare. It need not be running. */
bool pod_resources_has_gpu_claims(const char *kubelet_root);
bool kubelet_devices_have(const KubeletDevices *devices, const char *id);
void kubelet_devices_clear(KubeletDevices *devices);
#define AUTO_KUBELET_DEVICES AUTO(kubelet_devices_clear)
