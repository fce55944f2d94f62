#include "state/plan.h"

#include "state/files.h"

int plan_publish(const Config *config, const Facts *facts, Error *err)
{
    AUTO_JSON cJSON *plan = cJSON_CreateObject();
    json_set(plan, "config", cJSON_Duplicate(config->document, true));
    json_set(plan, "origins", cJSON_Duplicate(config->origins, true));
    json_set(plan, "facts", facts_to_json(facts));
    /* The environment in it can hold a proxy's password. */
    return json_write_file(PLAN_PATH, plan, 0600, err);
}

int plan_read(Config *ret_config, Facts *ret_facts, Error *err)
{
    AUTO_JSON cJSON *plan = NULL;
    if (json_read_file(PLAN_PATH, &plan, err) < 0)
        return error_default_fix(err, "run 'gpuboot init' as root first");
    facts_from_json(ret_facts, json_member(plan, "facts"));
    cJSON *origins = cJSON_DetachItemFromObjectCaseSensitive(plan, "origins");
    config_open(ret_config, cJSON_DetachItemFromObjectCaseSensitive(plan, "config"), origins);
    return 0;
}
