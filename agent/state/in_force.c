#include "state/in_force.h"

#include "state/plan.h"
#include "state/records.h"

/* The members that 0.1.0 has too, and their sections. After a downgrade only these are current. */
static const struct {
    const char *section;
    const char *key;
} first_members[] = {{"spec.kubelet", "taints"}, {"spec.gpu", "sharing"}, {"spec.gpu", "mig"}};

void in_force_load(const char *instance_id, const Config *wanted, InForce *ret)
{
    AUTO_JSON cJSON *record = state_load(STATE_IN_FORCE, instance_id);
    AUTO_CONFIG Config planned = {0};
    AUTO_FACTS Facts facts = {0};
    Error absent = {0};
    const cJSON *source = json_member(record, "config"), *origins = json_member(record, "origins");
    if (!cJSON_IsObject(json_member(source, "spec")) || !cJSON_IsObject(origins)) {
        const Config *known =
            plan_read(&planned, &facts, &absent) == 0 && planned.document ? &planned : wanted;
        source = known->document;
        origins = known->origins;
    }
    cJSON *document = cJSON_Duplicate(source, true);
    for (size_t i = 0; record && i < ARRAY_SIZE(first_members); i++) {
        const char *section = first_members[i].section, *key = first_members[i].key;
        const cJSON *value = json_member(record, key);
        cJSON_DeleteItemFromObjectCaseSensitive(json_at(document, section), key);
        if (value && value->child)
            json_set(json_ensure_object(document, section), key, cJSON_Duplicate(value, true));
    }
    config_open(&ret->config, document, cJSON_Duplicate(origins, true));
    ret->registered = record && json_bool(record, "registered", true);
}

int in_force_save(const char *instance_id, const Config *config, bool registered, Error *err)
{
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    for (size_t i = 0; i < ARRAY_SIZE(first_members); i++) {
        const char *key = first_members[i].key;
        const cJSON *value = json_member(json_at(config->document, first_members[i].section), key);
        if (value)
            json_set(record, key, cJSON_Duplicate(value, true));
    }
    cJSON_AddBoolToObject(record, "registered", registered);
    json_set(record, "config", cJSON_Duplicate(config->document, true));
    json_set(record, "origins", cJSON_Duplicate(config->origins, true));
    return state_save(STATE_IN_FORCE, instance_id, record, err) < 0 ? error_code(err) : 0;
}

void in_force_clear(InForce *in_force)
{
    config_clear(&in_force->config);
}
