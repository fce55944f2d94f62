#include "node/image_service.h"

#include <sys/stat.h>

#include "base/file.h"
#include "format/template.h"
#include "net/service.h"
#include "net/systemd.h"
#include "state/files.h"
#include "types/paths.h"

#define SOCKET_UNIT "gpuboot-images.socket"
#define KUBELET_DROP_IN UNIT_DIRECTORY "/kubelet.service.d/20-gpuboot-images.conf"
#define ENDPOINT_KEY "imageServiceEndpoint"
#define OFF_UNIT "gpuboot-images-off.service"

static void render_units(const char *gpuboot_path, NodeFiles *files)
{
    node_files_add(files, NODE_FILE_TEXT, UNIT_DIRECTORY "/" OFF_UNIT,
                   xstrdup(template_text("units/" OFF_UNIT)));
    node_files_add(files, NODE_FILE_TEXT, UNIT_DIRECTORY "/" SOCKET_UNIT,
                   xstrdup(template_text("units/" SOCKET_UNIT)));
    node_files_add_unit(files, UNIT_DIRECTORY "/" IMAGE_SERVICE_UNIT, "units/" IMAGE_SERVICE_UNIT,
                        "gpuboot", gpuboot_path);
}

void image_service_render(const char *gpuboot_path, NodeFiles *files)
{
    render_units(gpuboot_path, files);
    node_files_add(files, NODE_FILE_TEXT, KUBELET_DROP_IN,
                   xstrdup(template_text("units/kubelet-images.conf")));
}

int image_service_start(const char *gpuboot_path, int64_t deadline_ms, Error *err)
{
    /* It reads where containerd listens only when it starts. */
    const char *paths[] = {gpuboot_path, CONTAINERD_CONFIG_PATH};
    return service_bring_up(IMAGE_SERVICE_UNIT, &(StringList){(char **)paths, ARRAY_SIZE(paths)},
                            deadline_ms, err);
}

bool image_service_is_installed(void)
{
    return file_exists(UNIT_DIRECTORY "/" IMAGE_SERVICE_UNIT);
}

int image_service_release_kubelet(const char *root, Error *err)
{
    AUTO_FREE char *path = path_under(root, KUBELET_DROP_IN);
    return file_remove(path, err);
}

int image_service_remove(const char *root, int64_t deadline_ms, Error *err)
{
    AUTO_NODE_FILES NodeFiles files = {0};
    AUTO_FREE char *directory = path_under(root, IMAGE_SERVICE_DIRECTORY);
    render_units(GPUBOOT_PATH, &files);
    for (size_t i = 0; i < files.count; i++)
        files.items[i].kind = NODE_FILE_ABSENT;
    if (deadline_ms && (service_stop(SOCKET_UNIT, deadline_ms, err) < 0 ||
                        service_stop(IMAGE_SERVICE_UNIT, deadline_ms, err) < 0))
        return error_code(err);
    return file_remove_tree(directory, err) < 0 ? error_code(err)
                                                : node_files_write(&files, root, err);
}

/* Returns whether it has changed them. Another program's endpoint is left alone. */
static bool settle_endpoint(cJSON *settings, bool is_wanted)
{
    const char *present = json_string(settings, ENDPOINT_KEY);
    if (!cJSON_IsObject(settings) ||
        (is_wanted ? !text_is_empty(present) : !text_equal(present, IMAGE_SERVICE_ENDPOINT)))
        return false;
    if (is_wanted)
        json_set_string(settings, ENDPOINT_KEY, IMAGE_SERVICE_ENDPOINT);
    else
        cJSON_DeleteItemFromObjectCaseSensitive(settings, ENDPOINT_KEY);
    return true;
}

void image_service_settle_content(NodeFile *kubelet_config, bool is_wanted)
{
    AUTO_JSON cJSON *settings = cJSON_Parse(kubelet_config->content);
    if (!settle_endpoint(settings, is_wanted))
        return;
    free(kubelet_config->content);
    kubelet_config->content = json_format(settings);
}

int image_service_settle_file(const char *root, const char *config_path, bool is_wanted, Error *err)
{
    AUTO_FREE char *path = path_under(root, config_path);
    AUTO_JSON cJSON *settings = NULL;
    struct stat status;
    Error ignored = {0};
    if (stat(path, &status) < 0 || json_read_file(path, &settings, &ignored) < 0 ||
        !settle_endpoint(settings, is_wanted))
        return 0;
    return json_write_file(path, settings, status.st_mode & ACCESSPERMS, err);
}

int image_service_uninstall(const char *root, int64_t deadline_ms, Error *err)
{
    UnitState kubelet = {0};
    if (image_service_settle_file(root, KUBELET_CONFIG_PATH, false, err) < 0 ||
        image_service_settle_file(root, BOOTSTRAP_KUBELET_CONFIG_PATH, false, err) < 0 ||
        image_service_release_kubelet(root, err) < 0)
        return error_code(err);
    if (deadline_ms && image_service_is_installed() &&
        (systemd_reload(deadline_ms, err) < 0 ||
         systemd_unit_state("kubelet.service", &kubelet, err) < 0 ||
         ((kubelet.active || kubelet.busy) &&
          systemd_restart("kubelet.service", deadline_ms, err) < 0)))
        return error_code(err);
    return image_service_remove(root, deadline_ms, err);
}
