#include "state/records.h"

#include "state/store.h"

#define PATH_OF(id, name) STATE_RECORD_PATH(name),

const char *state_path(StateRecord name)
{
    static const char *const paths[] = {STATE_RECORDS(PATH_OF)};
    return paths[name];
}

cJSON *state_load(StateRecord name, const char *instance_id)
{
    const char *path = state_path(name);
    AUTO_JSON cJSON *saved = NULL;
    Error err = {0};

    if (store_read(path, &saved, &err) < 0)
        return NULL;
    if (!instance_id || !text_equal(json_string(saved, "instanceId"), instance_id))
        return NULL;
    return cJSON_DetachItemFromObjectCaseSensitive(saved, "record");
}

int state_save(StateRecord name, const char *instance_id, const cJSON *record, Error *err)
{
    const char *path = state_path(name);
    AUTO_JSON cJSON *saved = cJSON_CreateObject();

    cJSON_AddNumberToObject(saved, "version", STORE_VERSION);
    json_set_string(saved, "instanceId", instance_id);
    json_set(saved, "record", cJSON_Duplicate(record, true));
    return store_write(path, saved, 0600, err);
}

bool state_is_marked(StateRecord name, const char *instance_id)
{
    AUTO_JSON cJSON *record = state_load(name, instance_id);
    return record != NULL;
}

int state_mark(StateRecord name, const char *instance_id, Error *err)
{
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    return state_save(name, instance_id, record, err);
}

bool state_is_damaged(StateRecord name)
{
    const char *path = state_path(name);
    AUTO_JSON cJSON *saved = NULL;
    Error err = {0};
    return store_read(path, &saved, &err) != -ENOENT && !json_member(saved, "record");
}
