/* The DRA driver: its socket for the kubelet, and its slice for the scheduler. */
#pragma once

#include "offer/dra_socket.h"
#include "offer/outlet.h"
#include "offer/slice_writer.h"

typedef struct Dra {
    int change_fd;
    int registry_fd; /* -1 until the config says where the kubelet's directory is */
    DraSocket *socket;
    SliceWriter *writer;
    int64_t kubelet_start;
    int64_t next_open_ms;
    int64_t rival_watch_ends_ms;
    bool has_rival_slice;
} Dra;

int dra_open(Dra *ret, Error *err);
OfferState dra_offer(Dra *dra, const Offer *offer, int64_t *wake_ms);
/* Empties its two descriptors. The other calls do that too. */
void dra_take_news(Dra *dra);
/* From then on, a socket that comes or goes there is news. */
void dra_watch_registry(Dra *dra, const char *kubelet_root);
/* Whether another DRA driver offers NVIDIA GPUs on this node. It watches the registry too. */
bool dra_find_rival(Dra *dra, const char *kubelet_root);
