#include "cli/child.h"

#include "base/log.h"
#include "node/environment.h"

bool child_take_plan(Config *ret_config, Facts *ret_facts)
{
    Error err = {0};
    if (plan_read(ret_config, ret_facts, &err) < 0) {
        log_error(&err);
        return false;
    }
    environment_export(ret_config);
    return true;
}
