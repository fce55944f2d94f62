#include "boot/sources.h"

#include <strings.h>

#include "aws/imds.h"
#include "base/file.h"
#include "model/paths.h"

#define USER_DATA_SOURCE "imds://user-data"

static void add_input(ConfigInputs *inputs, const char *source, Buffer *data)
{
    ConfigInput *input = ARRAY_APPEND(inputs->items, inputs->count);
    input->source = xstrdup(source);
    input->data = *data;
    *data = (Buffer){0};
}

static int read_user_data(bool required, int64_t deadline_ms, ConfigInputs *inputs, Error *err)
{
    AUTO_BUFFER Buffer data = {0};
    int r = imds_get("user-data", deadline_ms, &data, err);
    if (r == -ENOENT && !required)
        return 0;
    if (r == -ENOENT) {
        (void)error_set(err, -EINVAL, "this instance has no userData");
        return error_fix(err, "launch it with a GpuNode or a NodeConfig as its userData");
    }
    if (r < 0)
        return error_wrap(err, "read userData");
    add_input(inputs, "user-data", &data);
    return 0;
}

static int read_file(const char *path, ConfigInputs *inputs, Error *err)
{
    AUTO_BUFFER Buffer data = {0};
    int r = file_read(path, CONFIG_INPUT_LIMIT, &data, err);
    if (r == -EFBIG) {
        (void)error_set(err, -EINVAL, "%s is larger than %zu bytes", path, CONFIG_INPUT_LIMIT);
        return error_fix(err, "name the file that holds the node's configuration");
    }
    if (r < 0) {
        err->code = -EINVAL;
        return error_fix(err, "name a readable file, a folder or " USER_DATA_SOURCE);
    }
    add_input(inputs, path, &data);
    return 0;
}

static bool has_config_suffix(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && (strcasecmp(suffix, ".yaml") == 0 || strcasecmp(suffix, ".yml") == 0 ||
                      strcasecmp(suffix, ".json") == 0);
}

static int read_folder(const char *folder, ConfigInputs *inputs, Error *err)
{
    AUTO_LIST StringList names = {0};
    if (file_list_directory(folder, &names, err) < 0)
        return error_default_fix(err, "make the folder readable");

    const char *separator = text_ends_with(folder, "/") ? "" : "/";
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s%s%s", folder, separator, names.items[i]);
        if (!has_config_suffix(names.items[i]) || file_is_directory(path))
            continue;
        if (read_file(path, inputs, err) < 0)
            return error_code(err);
    }
    return 0;
}

static int read_named(const char *source, int64_t deadline_ms, ConfigInputs *inputs, Error *err)
{
    /* nodeadm takes any imds:// address for the userData. */
    if (text_after(source, "imds://"))
        return read_user_data(true, deadline_ms, inputs, err);

    const char *path = text_after(source, "file://");
    if (!path && strstr(source, "://")) {
        (void)error_set(err, -EINVAL, "a config source cannot be a %.*s address",
                        (int)strcspn(source, ":"), source);
        return error_fix(err, "name a file, a folder or " USER_DATA_SOURCE);
    }
    if (!path)
        path = source;
    return file_is_directory(path) ? read_folder(path, inputs, err) : read_file(path, inputs, err);
}

static int read_defaults(const Boot *boot, int64_t deadline_ms, ConfigInputs *inputs, Error *err)
{
    static const char *const folders[] = {NODEADM_CONFIG_DIRECTORY, GPUBOOT_CONFIG_DIRECTORY};

    (void)boot;
    if (read_user_data(false, deadline_ms, inputs, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        if (file_is_directory(folders[i]) && read_folder(folders[i], inputs, err) < 0)
            return error_code(err);
    }
    return 0;
}

int sources_read(const Boot *boot, int64_t deadline_ms, ConfigInputs *ret, Error *err)
{
    const StringList *sources = &boot->options->sources;
    if (sources->count == 0)
        return read_defaults(boot, deadline_ms, ret, err);

    for (size_t i = 0; i < sources->count; i++) {
        if (read_named(sources->items[i], deadline_ms, ret, err) < 0)
            return error_code(err);
    }
    return 0;
}
