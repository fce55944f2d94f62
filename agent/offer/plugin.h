/* One resource's side of the kubelet's device plugin API. */
#pragma once

#include "offer/offer.h"

#define PLUGIN_DIRECTORY "/var/lib/kubelet/device-plugins"
#define PLUGIN_SOCKET_PREFIX "gpuboot-"
#define KUBELET_SOCKET_NAME "kubelet.sock"

typedef struct Plugin Plugin;

/* Takes over the resource. change_fd is signalled when the kubelet comes or goes. */
Plugin *plugin_new(Resource *resource, int change_fd);
void plugin_free(Plugin **plugin);
/* Only the thread that calls the other functions may read it. */
const Resource *plugin_resource(const Plugin *plugin);
/* Takes over the resource, and tells the kubelet if it differs. */
void plugin_update(Plugin *plugin, Resource *resource);
void plugin_list_again(Plugin *plugin);
/* Whether its socket is still there. */
bool plugin_is_listening(const Plugin *plugin);
/* Whether the kubelet is following the list of devices. */
bool plugin_is_followed(const Plugin *plugin);
/* Listens anew, since a starting kubelet deletes the socket, and registers. */
int plugin_register(Plugin *plugin, Error *err);
