#include "state/store.h"

#include "base/file.h"

int store_read(const char *path, cJSON **ret, Error *err)
{
    AUTO_JSON cJSON *json = NULL;
    if (json_read_file(path, &json, err) < 0)
        return error_code(err);
    int64_t version = json_int(json, "version", 1);
    if (version > STORE_VERSION) {
        (void)error_set(err, -EPROTO, "%s has format version %lld, which is from a later gpuboot",
                        path, (long long)version);
        return error_fix(err, "install that release again, or replace the node");
    }
    *ret = TAKE(json);
    return 0;
}

static int check_version(const char *path, Error *err)
{
    AUTO_JSON cJSON *json = NULL;
    Error why = {0};
    return store_read(path, &json, &why) == -EPROTO ? (*err = why).code : 0;
}

int store_write(const char *path, const cJSON *json, mode_t mode, Error *err)
{
    return check_version(path, err) < 0 ? error_code(err) : json_write_file(path, json, mode, err);
}

int store_write_news(const char *path, const cJSON *json, Error *err)
{
    AUTO_FREE char *text = json_format(json);
    return check_version(path, err) < 0 ? error_code(err) : file_write_news(path, text, 0644, err);
}

#define RECORD_PATH(id, name) STATE_RECORD_PATH(name),

int store_check_versions(Error *err)
{
    static const char *const paths[] = {STATE_RECORDS(RECORD_PATH) RUN_JSON_PATHS};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        if (check_version(paths[i], err) < 0)
            return error_code(err);
    }
    return 0;
}

cJSON *store_read_object(const char *path)
{
    AUTO_JSON cJSON *json = NULL;
    Error none = {0};
    (void)store_read(path, &json, &none);
    return cJSON_IsObject(json) ? TAKE(json) : cJSON_CreateObject();
}
