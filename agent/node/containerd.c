#include "node/containerd.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/toml.h"
#include "image/sandbox.h"
#include "model/paths.h"
#include "node/containerd_files.h"
#include "node/environment.h"
#include "node/pause_image.h"
#include "node/service.h"

#define UNIT "containerd.service"
#define SCRIPT_TEMPLATE_PATH "/etc/eks/containerd/containerd-config.toml"
#define SANDBOX_PLACEHOLDER "SANDBOX_IMAGE"
#define SANDBOX_ATTEMPT_MS (45 * SECOND_MS)

/* The file that the user has put in the place of gpuboot's defaults, or NULL. */
static const char *find_base(const Config *config)
{
    if (config->legacy.containerd_config_file)
        return config->legacy.containerd_config_file;
    if (config->legacy.enabled)
        return file_exists(SCRIPT_TEMPLATE_PATH) ? SCRIPT_TEMPLATE_PATH : NULL;
    return node_file_edited_after_nodeadm(CONTAINERD_CONFIG_PATH) ? CONTAINERD_CONFIG_PATH : NULL;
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

static int render(const Config *config, const Facts *facts, NodeFiles *files, Error *err)
{
    const char *path = find_base(config);
    AUTO_FREE char *sandbox = pause_image_name(config, facts);
    AUTO_BUFFER Buffer base = {0};
    if (path && read_base(path, sandbox, &base, err) < 0)
        return error_code(err);
    if (containerd_render(config, facts, path ? buffer_text(&base) : NULL, files, err) < 0) {
        (void)error_wrap(err, "%s is not valid TOML", path ? path : "containerd.config");
        return error_default_fix(err, "correct it");
    }
    NodeFile *spec = node_files_find(files, CONTAINERD_BASE_SPEC_PATH);
    if (spec)
        spec->kept = node_file_edited_after_nodeadm(spec->path);
    return 0;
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
    if (render(config, facts, &files, err) < 0)
        return error_code(err);
    int r = config->legacy.enabled ? node_files_write_keeping_edits(&files, "containerd-files",
                                                                    facts->instance_id, err)
                                   : node_files_write(&files, NULL, err);
    if (r < 0 || files_only)
        return r < 0 ? r : 0;

    environment_list_files(config, "containerd", &files);
    if (service_bring_up(UNIT, &files, deadline_ms, err) < 0)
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
    return service_bring_up(UNIT, &files, deadline_ms, err);
}
