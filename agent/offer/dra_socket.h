/* The driver's side of the kubelet's DRA API, and of its registration. */
#pragma once

#include "kube/client.h"
#include "offer/dra_claim.h"

typedef struct DraSocket DraSocket;

/* Where the kubelet looks for plugins. kubelet_root may be NULL. The caller frees it. */
char *dra_registry_path(const char *kubelet_root);
/* Whether another program listens there as the driver of NVIDIA's GPUs. */
bool dra_has_rival(const char *kubelet_root);

/* change_fd is signalled when the kubelet has registered it. */
int dra_socket_open(const char *kubelet_root, int change_fd, DraSocket **ret, Error *err);
void dra_socket_close(DraSocket **socket);
/* Whether its file is still there. */
bool dra_socket_is_listening(const DraSocket *socket);
bool dra_socket_is_registered(DraSocket *socket);
/* Copies both. A claim waits while the stock has no devices or the target is not known. */
void dra_socket_supply(DraSocket *socket, const DraStock *stock, const KubeTarget *target);
