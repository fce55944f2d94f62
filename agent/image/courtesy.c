#include "image/courtesy.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "image/containerd/claims.h"
#include "image/containerd/cri.h"

#define CNI_CONFIG_DIRECTORY "/etc/cni/net.d"

/* The node is Ready once the CNI's pod has written its config. */
static bool network_is_ready(void)
{
    AUTO_LIST StringList names = {0};
    Error ignored = {0};
    (void)file_list_directory(CNI_CONFIG_DIRECTORY, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        if (text_ends_with(names.items[i], ".conflist") ||
            text_ends_with(names.items[i], ".conf") || text_ends_with(names.items[i], ".json"))
            return true;
    }
    return false;
}

/* Returns 1 if it is, through containerd or through the image service. */
static int kubelet_is_pulling(Courtesy *courtesy, Error *err)
{
    Store *store = &courtesy->store;
    AUTO_FREE char *directory = NULL;
    store->deadline_ms = clock_now_ms() + SECOND_MS;
    if (!store->client && grpc_connect(courtesy->socket_path, 0, &store->client, err) < 0)
        return 0;
    int r = store_others_are_pulling(store, err);
    if (r != 0 || !courtesy->config->serves_pod_pulls)
        return r;
    if (cri_snapshotter_directory(store->client, store->deadline_ms, &directory, err) < 0)
        return error_code(err);
    return claim_network_is_held(directory);
}

/* Until then, whatever the kubelet pulls is what the node needs in order to become Ready. */
void courtesy_tend(Courtesy *courtesy)
{
    Error ignored = {0};
    int pulling = network_is_ready() ? 0 : kubelet_is_pulling(courtesy, &ignored);
    bool yield = pulling > 0;
    /* A containerd that is too busy to answer may well be pulling still. */
    if (pulling < 0 || yield == courtesy->yielding)
        return;
    courtesy->yielding = yield;
    downloader_yield(courtesy->downloader, yield);
    log_info("%s", yield ? "slowing down, to leave room for the images that make the node Ready"
                         : "downloading at full speed again");
}

void courtesy_clear(Courtesy *courtesy)
{
    grpc_close(&courtesy->store.client);
}
