#include "state/plan.h"

#include <stdio.h>

#include "base/codec.h"
#include "state/store.h"

PlanId plan_id(const Config *config)
{
    AUTO_FREE char *text = json_compact(config->document);
    char digest[SHA256_HEX_SIZE];
    sha256_hex(text, strlen(text), digest);
    return plan_id_from_text(digest);
}

PlanId plan_id_from_text(const char *text)
{
    PlanId id = {0};
    snprintf(id.text, sizeof(id.text), "%s", text ? text : "");
    return id;
}

bool plan_id_equal(PlanId a, PlanId b)
{
    return text_equal(a.text, b.text);
}

int plan_publish(const Config *config, const Facts *facts, Error *err)
{
    AUTO_JSON cJSON *plan = cJSON_CreateObject();
    json_set(plan, "config", cJSON_Duplicate(config->document, true));
    json_set(plan, "origins", cJSON_Duplicate(config->origins, true));
    json_set(plan, "facts", facts_to_json(facts));
    /* The environment in it can hold a proxy's password. */
    return store_write(PLAN_PATH, plan, 0600, err);
}

int plan_read(Config *ret_config, Facts *ret_facts, Error *err)
{
    AUTO_JSON cJSON *plan = NULL;
    if (store_read(PLAN_PATH, &plan, err) < 0)
        return error_default_fix(err, "run 'gpuboot init' as root first");
    facts_from_json(ret_facts, json_member(plan, "facts"));
    cJSON *origins = cJSON_DetachItemFromObjectCaseSensitive(plan, "origins");
    config_open(ret_config, cJSON_DetachItemFromObjectCaseSensitive(plan, "config"), origins);
    return 0;
}
