#include "node/units.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "format/template.h"
#include "node/environment.h"
#include "node/executable.h"
#include "node/kubelet_files.h"
#include "node/kubelet_settings.h"
#include "state/files.h"
#include "types/paths.h"

#define ENABLED_PATH "/etc/gpuboot/enabled"
#define ORIGINAL_SUFFIX ".before-gpuboot"

static const char *const other_names[] = {NODEADM_PATH, BOOTSTRAP_SCRIPT_PATH};

static void list_files(const char *program, NodeFiles *files)
{
    /* nodeadm is stopped first, so that no failure below lets a node join without its taints. */
    const char *off = template_text("units/nodeadm-off.conf");
    node_files_add(files, NODE_FILE_TEXT, ENABLED_PATH, xstrdup(""));
    node_files_add(files, NODE_FILE_TEXT, UNIT_DIRECTORY "/nodeadm-run.service.d/gpuboot.conf",
                   xstrdup(off));
    node_files_add(files, NODE_FILE_TEXT, UNIT_DIRECTORY "/nodeadm-config.service.d/gpuboot.conf",
                   xstrdup(off));
    node_files_add_unit(files, UNIT_DIRECTORY "/" BOOT_UNIT, "units/" BOOT_UNIT, "gpuboot",
                        program);
    node_files_add_unit(files, UNIT_DIRECTORY "/" SERVE_UNIT, "units/" SERVE_UNIT, "gpuboot",
                        program);
    node_files_add(files, NODE_FILE_LINK, UNIT_DIRECTORY "/multi-user.target.wants/" BOOT_UNIT,
                   xstrdup(UNIT_DIRECTORY "/" BOOT_UNIT));
}

static bool is_ours(const char *path)
{
    AUTO_FREE char *target = file_link_target(path);
    if (target)
        return text_after(path_name(target), "gpuboot");
    AUTO_FREE char *text = file_read_text(path);
    return text && strstr(text, WRITTEN_BY_GPUBOOT);
}

static int take_name(const char *path, const char *program, Error *err)
{
    AUTO_FREE char *original = xasprintf("%s" ORIGINAL_SUFFIX, path);
    if (!is_ours(path) && rename(path, original) < 0 && errno != ENOENT)
        return error_errno(err, -errno, "move %s aside", path);
    if (text_ends_with(path, ".sh"))
        return file_write_text(path, template_text("templates/bootstrap.sh"), 0755, err);
    return file_link(path, program, err);
}

/* A file that was moved or unpacked from /tmp keeps a label that systemd may not run. */
static void restore_labels(const char *program)
{
    AUTO_FREE char *libraries = executable_library_directory(program);
    Error err = {0};
    if (file_exists("/sys/fs/selinux/enforce") &&
        process_run_argv(ARGV("restorecon", "-RFi", program, libraries, UNIT_DIRECTORY,
                              "/etc/gpuboot", "/etc/kubernetes", NODEADM_PATH,
                              BOOTSTRAP_SCRIPT_PATH),
                         clock_now_ms() + MINUTE_MS, &err) < 0)
        log_warning("the SELinux labels may be wrong: %s", err.message);
}

int units_install(const char *root, Error *err)
{
    AUTO_FREE char *program = NULL;
    AUTO_NODE_FILES NodeFiles files = {0};
    if (executable_place(root, &program, err) < 0)
        return error_default_fix(err, "run as root");
    list_files(program, &files);

    /* Scripts edit this file before they call bootstrap.sh. */
    AUTO_FREE char *script_config = path_under(root, BOOTSTRAP_KUBELET_CONFIG_PATH);
    AUTO_JSON cJSON *stock = kubelet_stock_settings();
    if (!file_exists(script_config))
        node_files_add_json(&files, BOOTSTRAP_KUBELET_CONFIG_PATH, stock);
    if (node_files_write(&files, root, err) < 0)
        return error_code(err);

    for (size_t i = 0; i < ARRAY_SIZE(other_names); i++) {
        AUTO_FREE char *path = path_under(root, other_names[i]);
        if (take_name(path, program, err) < 0)
            return error_default_fix(err, "run as root, on an image whose /usr can be written");
    }
    if (text_is_empty(root) || text_equal(root, "/"))
        restore_labels(program);
    return 0;
}

static int give_name_back(const char *path, Error *err)
{
    AUTO_FREE char *original = xasprintf("%s" ORIGINAL_SUFFIX, path);
    if (!is_ours(path) || rename(original, path) == 0)
        return 0;
    return errno == ENOENT ? file_remove(path, err) : error_errno(err, -errno, "restore %s", path);
}

int units_uninstall(const char *root, Error *err)
{
    AUTO_NODE_FILES NodeFiles files = {0};
    list_files(GPUBOOT_PATH, &files);
    for (size_t i = 0; i < files.count; i++)
        files.items[i].kind = NODE_FILE_ABSENT;
    node_files_add(&files, NODE_FILE_ABSENT_IF_OURS, KUBELET_SCRIPT_ARGS_PATH, NULL);
    node_files_add(&files, NODE_FILE_ABSENT_IF_OURS, KUBELET_EXTRA_ARGS_PATH, NULL);
    /* With no `serve` left, `token` has no plugin to wait for. */
    node_files_add(&files, NODE_FILE_ABSENT, PLUGIN_NEEDED_PATH, NULL);
    if (node_files_write(&files, root, err) < 0)
        return error_code(err);

    for (size_t i = 0; i < ARRAY_SIZE(other_names); i++) {
        AUTO_FREE char *path = path_under(root, other_names[i]);
        if (give_name_back(path, err) < 0)
            return error_default_fix(err, "run as root");
    }
    return 0;
}

bool units_are_installed(void)
{
    return file_exists(UNIT_DIRECTORY "/" BOOT_UNIT);
}

int units_start_serve(const char *gpuboot_path, int64_t deadline_ms, Error *err)
{
    AUTO_NODE_FILES NodeFiles files = {0};
    if (!file_exists(UNIT_DIRECTORY "/" SERVE_UNIT))
        node_files_add_unit(&files, "/run/systemd/system/" SERVE_UNIT, "units/" SERVE_UNIT,
                            "gpuboot", gpuboot_path);
    if (node_files_write(&files, NULL, err) < 0)
        return error_code(err);
    node_files_add(&files, NODE_FILE_TEXT, gpuboot_path, NULL)->kept = true;
    environment_list_files("gpuboot-serve", &files);
    return node_files_bring_up(&files, SERVE_UNIT, deadline_ms, err);
}
