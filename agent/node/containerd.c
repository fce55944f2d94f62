#include "node/containerd.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/retry.h"
#include "format/toml.h"
#include "image/sandbox.h"
#include "node/containerd_files.h"
#include "node/edits.h"
#include "node/environment.h"
#include "node/pause_image.h"
#include "state/warnings.h"
#include "types/containerd_schema.h"
#include "types/paths.h"

#define UNIT "containerd.service"
#define SCRIPT_TEMPLATE_PATH "/etc/eks/containerd/containerd-config.toml"
#define SOCI_CONFIG_PATH "/etc/soci-snapshotter-grpc/config.toml"
#define SANDBOX_PLACEHOLDER "SANDBOX_IMAGE"
#define SANDBOX_ATTEMPT_MS (45 * SECOND_MS)

/* The file that bootstrap.sh is given in the place of gpuboot's defaults, or NULL. */
static const char *find_base(const Config *config)
{
    if (config->bootstrap_script.containerd_config_file)
        return config->bootstrap_script.containerd_config_file;
    bool has_template = config->bootstrap_script.enabled && file_exists(SCRIPT_TEMPLATE_PATH);
    return has_template ? SCRIPT_TEMPLATE_PATH : NULL;
}

static int read_base(const char *path, const char *sandbox, Buffer *ret, Error *err)
{
    AUTO_BUFFER Buffer text = {0};
    if (file_read(path, TOML_SIZE_LIMIT, &text, err) < 0)
        return error_fix(err, "write that file before bootstrap.sh is called, outside /tmp");
    const char *rest = buffer_text(&text);
    for (const char *found; (found = strstr(rest, SANDBOX_PLACEHOLDER));) {
        buffer_printf(ret, "%.*s%s", (int)(found - rest), rest, sandbox);
        rest = found + strlen(SANDBOX_PLACEHOLDER);
    }
    buffer_add(ret, rest);
    return 0;
}

static int render_on(const Config *config, const Facts *facts, const char *base, const char *path,
                     NodeFiles *files, Error *err)
{
    if (containerd_render(config, facts, base, files, err) >= 0)
        return 0;
    (void)error_wrap(err, "%s is not valid TOML", base ? path : "containerd.config");
    return error_default_fix(err, "correct it");
}

static int write_as_bootstrap_script(const Config *config, const Facts *facts, NodeFiles *files,
                                     Error *err)
{
    const char *path = find_base(config);
    AUTO_FREE char *sandbox = pause_image_name(config, facts);
    AUTO_BUFFER Buffer base = {0};
    if ((path && read_base(path, sandbox, &base, err) < 0) ||
        render_on(config, facts, path ? buffer_text(&base) : NULL, path, files, err) < 0)
        return error_code(err);
    return edits_write_if_wanted_anew(files, STATE_CONTAINERD_FILES, facts->instance_id, err);
}

/* nodeadm migrates the settings that it is given. containerd migrates none in a schema 3 file. */
static void warn_of_unmigrated_settings(const Config *config, const char *base)
{
    const char *toml = config->containerd_toml;
    if (!toml || !strstr(toml, CRI_OLD_PLUGIN) || !containerd_names_new_plugins(base))
        return;
    AUTO_JSON cJSON *cache = NULL;
    Error absent = {0};
    (void)json_read_file(NODEADM_CACHE_PATH, &cache, &absent);
    const char *given = json_string(cache, "spec.containerd.config");
    if (!given || !strstr(given, CRI_OLD_PLUGIN))
        warning_publish("SettingIgnored",
                        "containerd ignores the settings under " CRI_OLD_PLUGIN
                        " in a file that a script has edited; move that edit to containerd.config");
}

static int write_nodeadm_layout(const Config *config, const Facts *facts, NodeFiles *files,
                                Error *err)
{
    /* Where nodeadm has not run, a script has edited the package's files, which no node can use. */
    bool follows_nodeadm = edits_follow_nodeadm();
    AUTO_FREE char *base = follows_nodeadm ? edits_find(CONTAINERD_CONFIG_PATH) : NULL;
    if (render_on(config, facts, base, CONTAINERD_CONFIG_PATH, files, err) < 0)
        return error_code(err);
    if (base)
        warn_of_unmigrated_settings(config, base);
    if (follows_nodeadm) {
        NodeFile *settings = node_files_find(files, CONTAINERD_CONFIG_PATH);
        settings->has_edits = base != NULL;
        edits_carry_over(settings);
        edits_carry_over(node_files_find(files, CONTAINERD_BASE_SPEC_PATH));
    }
    edits_carry_over(node_files_find(files, SOCI_CONFIG_PATH));
    return edits_write(files, err);
}

/* containerd may be restarting, or too busy to answer. */
static int ensure_sandbox(int64_t deadline_ms, Error *err)
{
    Retry retry = {.deadline_ms = deadline_ms, .longest_pause_ms = 5 * SECOND_MS};
    for (;;) {
        int r = sandbox_image_ensure(clock_within(SANDBOX_ATTEMPT_MS, deadline_ms), err);
        if (r == 0 || r == -ENOENT || r == -EACCES || r == -ENOSYS || r == -EINVAL ||
            r == -ENOSPC || !retry_wait(&retry))
            return r;
        log_warning("%s; trying again", err->message);
    }
}

int containerd_apply(const Config *config, const Facts *facts, bool files_only, int64_t deadline_ms,
                     Error *err)
{
    AUTO_NODE_FILES NodeFiles files = {0};
    if (config->fast_image_pull && !containerd_uses_soci(config, facts))
        log_warning("FastImagePull is ignored: it needs SOCI on the image, 4 vCPUs and 7 GiB");
    int r = (config->bootstrap_script.enabled ? write_as_bootstrap_script
                                              : write_nodeadm_layout)(config, facts, &files, err);
    if (r < 0 || files_only)
        return r < 0 ? r : 0;

    environment_list_files("containerd", &files);
    if (node_files_bring_up(&files, UNIT, deadline_ms, err) < 0)
        return error_code(err);
    return ensure_sandbox(deadline_ms, err);
}

int containerd_start_as_it_is(const Facts *facts, int64_t deadline_ms, Error *err)
{
    AUTO_NODE_FILES NodeFiles files = {0};
    if (!facts->has_containerd_unit)
        node_files_add_unit(&files, UNIT_DIRECTORY "/" UNIT, "units/containerd.service",
                            "containerd", facts->containerd_path);
    if (node_files_write(&files, NULL, err) < 0)
        return error_code(err);
    return node_files_bring_up(&files, UNIT, deadline_ms, err);
}
