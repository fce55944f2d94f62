#include "state/state.h"

#include "types/paths.h"

#define STATE_VERSION 1

static char *path_of(const char *name)
{
    return xasprintf(STATE_DIRECTORY "/%s.json", name);
}

cJSON *state_load(const char *name, const char *instance_id)
{
    AUTO_FREE char *path = path_of(name);
    AUTO_JSON cJSON *saved = NULL;
    Error err = {0};

    if (json_read_file(path, &saved, &err) < 0)
        return NULL;
    if (!instance_id || !text_equal(json_string(saved, "instanceId"), instance_id))
        return NULL;
    return cJSON_DetachItemFromObjectCaseSensitive(saved, "record");
}

int state_save(const char *name, const char *instance_id, const cJSON *record, Error *err)
{
    AUTO_FREE char *path = path_of(name);
    AUTO_JSON cJSON *saved = cJSON_CreateObject();

    cJSON_AddNumberToObject(saved, "version", STATE_VERSION);
    json_set_string(saved, "instanceId", instance_id);
    json_set(saved, "record", cJSON_Duplicate(record, true));
    return json_write_file(path, saved, 0600, err);
}

bool state_is_marked(const char *name, const char *instance_id)
{
    AUTO_JSON cJSON *record = state_load(name, instance_id);
    return record != NULL;
}

int state_mark(const char *name, const char *instance_id, Error *err)
{
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    return state_save(name, instance_id, record, err);
}

bool state_is_damaged(const char *name)
{
    AUTO_FREE char *path = path_of(name);
    AUTO_JSON cJSON *saved = NULL;
    Error err = {0};
    return json_read_file(path, &saved, &err) != -ENOENT && !json_member(saved, "record");
}
