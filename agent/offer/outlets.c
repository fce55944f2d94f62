#include "offer/outlets.h"

int outlets_open(Outlets *ret, Error *err)
{
    return plugins_open(&ret->plugins, err) < 0 ? error_code(err) : dra_open(&ret->dra, err);
}

OfferState outlets_offer(Outlets *outlets, const Offer *offer, int64_t *wake_ms)
{
    OfferState by_plugin = plugins_offer(&outlets->plugins, offer, wake_ms);
    OfferState by_dra = dra_offer(&outlets->dra, offer, wake_ms);
    return offer->offerer == OFFERER_DRA ? by_dra : by_plugin;
}

void outlets_idle(Outlets *outlets, int64_t *wake_ms)
{
    plugins_tend(&outlets->plugins, wake_ms);
    dra_take_news(&outlets->dra);
}

void outlets_sources(const Outlets *outlets, struct pollfd ret[OUTLET_SOURCE_COUNT])
{
    const int fds[OUTLET_SOURCE_COUNT] = {outlets->plugins.change_fd, outlets->plugins.directory_fd,
                                          outlets->dra.change_fd, outlets->dra.registry_fd};
    for (size_t i = 0; i < OUTLET_SOURCE_COUNT; i++)
        ret[i] = (struct pollfd){fds[i], .events = POLLIN};
}
