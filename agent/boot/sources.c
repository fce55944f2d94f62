#include "boot/sources.h"

#include "aws/imds.h"
#include "base/codec.h"
#include "base/file.h"
#include "config/fields.h"
#include "state/records.h"
#include "state/warnings.h"
#include "types/paths.h"

/* Only -EINVAL says that the input is at fault, and that another try is of no use. */
static int read_failure(Error *err)
{
    err->code = -EIO;
    return error_default_fix(err, "make it readable; for a disk's fault, see 'dmesg'");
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
    if (r < 0) {
        (void)error_wrap(err, "read userData");
        return read_failure(err);
    }
    config_inputs_add(inputs, "user-data", buffer_text(&data), data.size);
    return 0;
}

static int read_file(const char *path, bool is_named, ConfigInputs *inputs, Error *err)
{
    AUTO_BUFFER Buffer data = {0};
    int r = file_read(path, CONFIG_INPUT_LIMIT, &data, err);
    if (r == -EFBIG) {
        (void)error_set(err, -EINVAL, "%s is larger than %zu bytes", path, CONFIG_INPUT_LIMIT);
        return error_fix(err, "name the file that holds the node's configuration");
    }
    if (is_named && (r == -ENOENT || r == -ENOTDIR || r == -ENAMETOOLONG)) {
        err->code = -EINVAL;
        return error_fix(err, "name a readable file, a folder or " USER_DATA_SOURCE);
    }
    if (r < 0)
        return read_failure(err);
    config_inputs_add(inputs, path, buffer_text(&data), data.size);
    return 0;
}

static int read_folder(const char *folder, ConfigInputs *inputs, Error *err)
{
    AUTO_LIST StringList names = {0};
    if (file_list_directory(folder, &names, err) < 0)
        return read_failure(err);

    const char *separator = text_ends_with(folder, "/") ? "" : "/";
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s%s%s", folder, separator, names.items[i]);
        if (!config_file_name(names.items[i]) || file_is_directory(path))
            continue;
        if (read_file(path, false, inputs, err) < 0)
            return error_code(err);
    }
    return 0;
}

int sources_read_one(const char *source, int64_t deadline_ms, ConfigInputs *inputs, Error *err)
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
    if (text_equal(path, GPUBOOT_CONFIG_DIRECTORY) && !file_exists(path))
        return 0;
    return file_is_directory(path) ? read_folder(path, inputs, err)
                                   : read_file(path, true, inputs, err);
}

static void add_spec(ConfigInputs *inputs, const char *source, const cJSON *spec)
{
    AUTO_JSON cJSON *document = cJSON_CreateObject();
    json_set_string(document, "apiVersion", GPU_NODE_VERSION);
    json_set_string(document, "kind", "GpuNode");
    json_set(document, "spec", cJSON_Duplicate(spec, true));
    AUTO_FREE char *text = json_compact(document);
    config_inputs_add(inputs, source, text, strlen(text));
}

static int read_defaults(const Boot *boot, const cJSON *script_spec, int64_t deadline_ms,
                         ConfigInputs *inputs, Error *err)
{
    static const char *const folders[] = {NODEADM_CONFIG_DIRECTORY, GPUBOOT_CONFIG_DIRECTORY};

    /* An image can be built where there is no IMDS. */
    if (boot->facts.instance_id && read_user_data(false, deadline_ms, inputs, err) < 0)
        return error_code(err);
    if (script_spec)
        add_spec(inputs, "bootstrap.sh", script_spec);
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        if (file_is_directory(folders[i]) && read_folder(folders[i], inputs, err) < 0)
            return error_code(err);
    }
    return 0;
}

/* These are there on every boot, so they are read again and not saved. */
static bool is_lasting(const char *source)
{
    const char *path = text_after(source, "file://") ? text_after(source, "file://") : source;
    return text_after(source, "imds://") || text_after(path, NODEADM_CONFIG_DIRECTORY) ||
           text_after(path, GPUBOOT_CONFIG_DIRECTORY);
}

static void note_source(cJSON *saved, const char *source, const Buffer *data)
{
    AUTO_FREE char *encoded = data ? base64_encode(buffer_text(data), data->size) : NULL;
    cJSON *entry = cJSON_CreateObject();
    json_set_string(entry, "source", source);
    json_set_string(entry, "data", encoded);
    cJSON_AddItemToArray(saved, entry);
}

static int read_named(const StringList *sources, int64_t deadline_ms, ConfigInputs *inputs,
                      cJSON *saved, Error *err)
{
    for (size_t i = 0; i < sources->count; i++) {
        size_t first = inputs->count;
        if (sources_read_one(sources->items[i], deadline_ms, inputs, err) < 0)
            return error_code(err);
        if (is_lasting(sources->items[i]))
            note_source(saved, sources->items[i], NULL);
        for (size_t j = first; j < inputs->count && !is_lasting(sources->items[i]); j++)
            note_source(saved, inputs->items[j].source, &inputs->items[j].data);
    }
    return 0;
}

static void warn_of_unread_files(const ConfigInputs *inputs)
{
    AUTO_LIST StringList paths = {0};
    file_find(&paths, GPUBOOT_CONFIG_DIRECTORY "/*");
    for (size_t i = 0; i < paths.count; i++) {
        bool is_left_out =
            config_file_name(path_name(paths.items[i])) && !file_is_directory(paths.items[i]);
        for (size_t j = 0; j < inputs->count; j++)
            is_left_out &= !text_equal(inputs->items[j].source, paths.items[i]);
        if (is_left_out)
            warning_publish("ConfigNotRead",
                            "%s is not applied, since this node was started with other sources; "
                            "run 'gpuboot init' with a --config for each of those and "
                            "for " GPUBOOT_CONFIG_DIRECTORY,
                            paths.items[i]);
    }
}

static int read_saved(const cJSON *saved, int64_t deadline_ms, ConfigInputs *inputs, Error *err)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, saved) {
        const char *source = json_string(entry, "source"), *encoded = json_string(entry, "data");
        AUTO_BUFFER Buffer data = {0};
        if (source && encoded && base64_decode(encoded, strlen(encoded), &data))
            config_inputs_add(inputs, source, buffer_text(&data), data.size);
        else if (source && sources_read_one(source, deadline_ms, inputs, err) < 0)
            return error_code(err);
    }
    warn_of_unread_files(inputs);
    return 0;
}

/* As in nodeadm, the cache counts only if no source has a config. */
static void fall_back_on_cache(const char *path, ConfigInputs *inputs, cJSON *saved)
{
    AUTO_JSON cJSON *cache = NULL;
    Error ignored = {0};
    for (size_t i = 0; i < inputs->count; i++) {
        if (!text_after(inputs->items[i].source, GPUBOOT_CONFIG_DIRECTORY))
            return;
    }
    if (json_read_file(path, &cache, &ignored) < 0 || !json_member(cache, "spec"))
        return;
    add_spec(inputs, path, json_member(cache, "spec"));
    note_source(saved, path, &inputs->items[inputs->count - 1].data);
}

int sources_read(const Boot *boot, int64_t deadline_ms, ConfigInputs *ret, cJSON **ret_handover,
                 Error *err)
{
    const BootOptions *options = boot->options;
    if (options->script_spec) {
        *ret_handover = cJSON_CreateObject();
        json_set(*ret_handover, "script", cJSON_Duplicate(options->script_spec, true));
        return read_defaults(boot, options->script_spec, deadline_ms, ret, err);
    }
    if (options->sources.count > 0) {
        *ret_handover = cJSON_CreateObject();
        cJSON *saved = cJSON_AddArrayToObject(*ret_handover, "sources");
        if (read_named(&options->sources, deadline_ms, ret, saved, err) < 0)
            return error_code(err);
        if (options->cache_path)
            fall_back_on_cache(options->cache_path, ret, saved);
        return 0;
    }
    AUTO_JSON cJSON *handover = state_load(STATE_HANDOVER, boot->facts.instance_id);
    if (json_member(handover, "sources"))
        return read_saved(json_member(handover, "sources"), deadline_ms, ret, err);
    return read_defaults(boot, json_member(handover, "script"), deadline_ms, ret, err);
}

int sources_save(const Boot *boot, const cJSON *handover, Error *err)
{
    return state_save(STATE_HANDOVER, boot->facts.instance_id, handover, err);
}

bool sources_are_lost(const Boot *boot)
{
    return !boot->options->script_spec && boot->options->sources.count == 0 &&
           state_is_damaged(STATE_HANDOVER);
}
