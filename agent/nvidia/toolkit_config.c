#include "nvidia/toolkit_config.h"

#include "base/file.h"
#include "format/toml.h"

/* A request by volume mount skips the check of privilege. */
static const struct {
    const char *key;
    bool by_default;
} settings[] = {
    {"accept-nvidia-visible-devices-envvar-when-unprivileged", true},
    {"accept-nvidia-visible-devices-as-volume-mounts", false},
};

/* An absent file reads as an empty one, as it does for the toolkit. */
static int read_config(const char *path, Buffer *ret_text, cJSON **ret, Error *err)
{
    int r = file_read(path, TOML_SIZE_LIMIT, ret_text, err);
    if ((r < 0 && r != -ENOENT) || toml_parse(buffer_text(ret_text), ret, NULL, err) < 0) {
        (void)error_wrap(err, "read the container toolkit's %s", path);
        return error_fix(err, "correct that file, without which the nvidia runtime starts nothing");
    }
    return 0;
}

/* Returns whether anything was not off yet. */
static bool turn_off(cJSON *config)
{
    bool changed = false;
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        if (json_bool(config, settings[i].key, settings[i].by_default)) {
            json_set(config, settings[i].key, cJSON_CreateFalse());
            changed = true;
        }
    }
    return changed;
}

static int write_config(const char *path, const cJSON *config, Error *err)
{
    AUTO_FREE char *text = toml_format(config);
    return file_write_text(path, text, 0644, err);
}

int toolkit_config_restrict(const char *root, Error *err)
{
    AUTO_FREE char *path = path_under(root, TOOLKIT_CONFIG_PATH);
    AUTO_FREE char *original_path = path_under(root, TOOLKIT_ORIGINAL_PATH);
    AUTO_BUFFER Buffer text = {0};
    AUTO_JSON cJSON *config = NULL;
    if (read_config(path, &text, &config, err) < 0)
        return error_code(err);
    if (!turn_off(config))
        return 0;
    if (file_write_text(original_path, buffer_text(&text), 0644, err) < 0)
        return error_code(err);
    return write_config(path, config, err);
}

int toolkit_config_restore(const char *root, Error *err)
{
    AUTO_FREE char *path = path_under(root, TOOLKIT_CONFIG_PATH);
    AUTO_FREE char *original_path = path_under(root, TOOLKIT_ORIGINAL_PATH);
    AUTO_BUFFER Buffer text = {0};
    AUTO_BUFFER Buffer original_text = {0};
    AUTO_JSON cJSON *config = NULL;
    AUTO_JSON cJSON *original = NULL;
    if (!file_exists(original_path))
        return 0;
    if (read_config(path, &text, &config, err) < 0 ||
        read_config(original_path, &original_text, &original, err) < 0)
        return error_code(err);

    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        const cJSON *value = json_member(original, settings[i].key);
        cJSON_DeleteItemFromObjectCaseSensitive(config, settings[i].key);
        if (value)
            json_set(config, settings[i].key, cJSON_Duplicate(value, true));
    }
    /* The original has the comments, but not what an upgrade or an operator has changed since. */
    int r = json_equal(config, original)
                ? file_write_text(path, buffer_text(&original_text), 0644, err)
                : write_config(path, config, err);
    return r < 0 ? r : file_remove(original_path, err);
}
