/* The device plugin and the DRA driver, of which at most one offers the GPUs. */
#pragma once

#include <poll.h>

#include "offer/dra.h"
#include "offer/plugins.h"

#define OUTLET_SOURCE_COUNT 4

typedef struct Outlets {
    Plugins plugins;
    Dra dra;
} Outlets;

int outlets_open(Outlets *ret, Error *err);
/* Call it whenever one of the sources is readable, and at *wake_ms, which it lowers. */
OfferState outlets_offer(Outlets *outlets, const Offer *offer, int64_t *wake_ms);
/* In its place while there is no config. */
void outlets_idle(Outlets *outlets, int64_t *wake_ms);
void outlets_sources(const Outlets *outlets, struct pollfd ret[OUTLET_SOURCE_COUNT]);
