#include "offer/dra.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_events.h"
#include "base/log.h"
#include "gpu/mps.h"
#include "offer/dra_devices.h"
#include "offer/plugin_wait.h"
#include "offer/pod_resources.h"
#include "state/files.h"

#define OPEN_AGAIN_MS (2 * SECOND_MS)
/* A socket is there a moment before its program listens. */
#define RIVAL_WATCH_MS 500
#define RIVAL_LOOK_MS 100

int dra_open(Dra *ret, Error *err)
{
    *ret = (Dra){eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), .registry_fd = -1};
    return ret->change_fd < 0 ? error_errno(err, -errno, "make an event descriptor") : 0;
}

void dra_take_news(Dra *dra)
{
    eventfd_t count = 0;
    (void)eventfd_read(dra->change_fd, &count);
    if (dra->registry_fd >= 0 && file_events_wait(dra->registry_fd, 0))
        dra->rival_watch_ends_ms = clock_now_ms() + RIVAL_WATCH_MS;
}

void dra_watch_registry(Dra *dra, const char *kubelet_root)
{
    AUTO_FREE char *registry = dra_registry_path(kubelet_root);
    Error next_round = {0};
    if (dra->registry_fd < 0 && (dra->registry_fd = file_events_open(registry, &next_round)) < 0)
        dra->registry_fd = -1;
    dra_take_news(dra);
}

bool dra_find_rival(Dra *dra, const char *kubelet_root)
{
    dra_watch_registry(dra, kubelet_root);
    return dra->has_rival_slice || dra_has_rival(kubelet_root);
}

/* The kubelet can end no pod with a claim while the driver is away, so it outlasts a yield. */
static bool needs_socket(const Offer *offer, const char *kubelet_root)
{
    if (offer->is_ending || offer->config->gpu.offerer != OFFERER_DRA)
        return false;
    return offer->offerer == OFFERER_DRA ||
           (pod_resources_has_gpu_claims(kubelet_root) && !dra_has_rival(kubelet_root));
}

static void tend_socket(Dra *dra, const Offer *offer, Error *ret_obstacle, int64_t *wake_ms)
{
    const char *kubelet_root = config_kubelet_flag(offer->config, "root-dir");
    bool is_needed = needs_socket(offer, kubelet_root);
    /* Only a new socket tells whether the kubelet that runs now has registered it. */
    bool is_in_doubt =
        offer->kubelet_start != dra->kubelet_start && dra_socket_is_registered(dra->socket);
    dra->kubelet_start = offer->kubelet_start;
    if (!is_needed || is_in_doubt || !dra_socket_is_listening(dra->socket))
        dra_socket_close(&dra->socket);
    if (!is_needed || dra->socket || !clock_has_come(dra->next_open_ms, wake_ms) ||
        dra_socket_open(kubelet_root, dra->change_fd, &dra->socket, ret_obstacle) == 0)
        return;
    log_error(ret_obstacle);
    dra->next_open_ms = clock_now_ms() + OPEN_AGAIN_MS;
    clock_wake_by(wake_ms, dra->next_open_ms);
}

static SliceProgress tend_slice(Dra *dra, const Offer *offer, const KubeTarget *target,
                                const DraStock *stock)
{
    SliceProgress progress = {0};
    bool is_offered = offer->offerer == OFFERER_DRA && !offer->withholds_free && !offer->is_ending;
    /* A pod that came before the kubelet knows the driver would wait for a minute. */
    SliceWish wish = {is_offered ? stock->devices : NULL, stock->uses_mps,
                      dra_socket_is_registered(dra->socket) ? (char *)offer->node_uid : NULL};
    if (!kube_target_is_known(target) ||
        (!dra->writer && offer->offerer != OFFERER_DRA && !file_exists(SLICE_MARK_PATH)) ||
        (!dra->writer && slice_writer_start(dra->change_fd, &dra->writer, &progress.obstacle) < 0))
        return progress;
    progress = slice_writer_wish(dra->writer, target, &wish);
    if (progress.is_published || progress.as_wished)
        plugin_wait_set_published(progress.is_published);
    return progress;
}

OfferState dra_offer(Dra *dra, const Offer *offer, int64_t *wake_ms)
{
    const KubeTarget target = kube_target(offer->config, offer->facts);
    AUTO_JSON cJSON *faults = cJSON_CreateObject();
    Error obstacle = {0};
    dra_take_news(dra);
    if (clock_left_ms(dra->rival_watch_ends_ms) > 0)
        clock_wake_by(wake_ms, clock_now_ms() + RIVAL_LOOK_MS);
    tend_socket(dra, offer, &obstacle, wake_ms);
    AUTO_JSON cJSON *devices =
        dra->socket && offer->inventory ? dra_devices_make(offer, faults) : NULL;
    const DraStock stock = {devices, faults,
                            offer->offerer == OFFERER_DRA && mps_is_wanted(&offer->config->gpu)};
    if (dra->socket)
        dra_socket_supply(dra->socket, &stock, &target);

    SliceProgress slice = tend_slice(dra, offer, &target, &stock);
    bool is_registered = dra_socket_is_registered(dra->socket);
    if (slice.has_rival && !dra->has_rival_slice)
        clock_wake_by(wake_ms, clock_now_ms());
    dra->has_rival_slice = slice.has_rival;
    return (OfferState){offer->inventory && !offer->is_ending,
                        is_registered && slice.as_wished,
                        is_registered && devices,
                        .is_changing = dra->writer && !slice.as_wished,
                        slice.lacks_shares && dra_devices_are_shared(devices),
                        .obstacle = obstacle.code ? obstacle : slice.obstacle};
}
