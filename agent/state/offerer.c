#include "state/offerer.h"

#include "state/records.h"

Offerer offerer_in_force(const GpuConfig *config, const char *instance_id)
{
    if (!offerer_is_gpuboot(config->offerer))
        return config->offerer;
    if (state_is_marked(STATE_YIELDED, instance_id))
        return OFFERER_OTHER_PLUGIN;
    return state_is_marked(STATE_YIELDED_TO_DRA, instance_id) ? OFFERER_OTHER_DRA : config->offerer;
}

int offerer_yield_to(Offerer other, const char *instance_id, Error *err)
{
    return state_mark(other == OFFERER_OTHER_DRA ? STATE_YIELDED_TO_DRA : STATE_YIELDED,
                      instance_id, err);
}
