#include "gpu/cdi.h"

#include <glob.h>

#include "base/file.h"
#include "base/process.h"
#include "base/version.h"
#include "gpu/device_nodes.h"
#include "gpu/toolkit.h"

#define SPEC_PATH "/run/cdi/gpuboot.json"
/* The newest that every containerd from 1.7 on reads. */
#define CDI_VERSION "0.5.0"
#define FIRST_TOOLKIT_WITH_COMPAT_HOOK "1.17.5"
#define PROGRAMS                                                                                   \
    "nvidia-smi nvidia-debugdump nvidia-persistenced nvidia-cuda-mps-control "                     \
    "nvidia-cuda-mps-server nvidia-imex nvidia-imex-ctl"

static void add_mount(cJSON *edits, const char *path, const char *container_path, bool is_socket)
{
    const char *options[] = {is_socket ? "noexec" : "ro", "nosuid", "nodev", "rbind", "rprivate"};
    cJSON *mount = json_append_object(edits, "mounts");
    json_set_string(mount, "hostPath", path);
    json_set_string(mount, "containerPath", container_path);
    json_set(mount, "options", cJSON_CreateStringArray(options, ARRAY_SIZE(options)));
}

static void find(StringList *ret, const char *format, ...) PRINTF_LIKE(2, 3);
static void find(StringList *ret, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *pattern = xvasprintf(format, args);
    va_end(args);
    glob_t found = {0};
    (void)glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        list_add(ret, found.gl_pathv[i]);
    globfree(&found);
}

/* Every library named after the driver's version, and the links by which programs ask for them. */
static void add_libraries(const char *folder, const char *version, cJSON *edits, StringList *links)
{
    AUTO_LIST StringList libraries = {0};
    AUTO_LIST StringList names = {0};
    find(&libraries, "%s/{,vdpau/}*.so.%s", folder, version);
    find(&libraries, "%s/libnvidia-{nvvm70,egl-*}.so.*", folder);
    for (size_t i = 0; i < libraries.count; i++) {
        AUTO_FREE char *target = file_link_target(libraries.items[i]);
        if (!target)
            add_mount(edits, libraries.items[i], libraries.items[i], false);
    }
    find(&names, "%s/lib{cuda,nv,*nvidia}*.so{,.[0-9]}", folder);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *real = realpath(names.items[i], NULL);
        AUTO_FREE char *link = real ? xasprintf("%s::%s", real, names.items[i]) : NULL;
        if (real && !text_equal(real, names.items[i]) && list_contains(&libraries, real) &&
            !list_contains(links, link)) {
            list_add(links, "--link");
            list_adopt(links, TAKE(link));
        }
    }
}

static void add_hook(cJSON *edits, const char *name, const StringList *arguments)
{
    /* Before 1.16 the hooks were commands of nvidia-ctk. */
    AUTO_FREE char *own = process_find("nvidia-cdi-hook");
    AUTO_FREE char *program = own ? xstrdup(own) : process_find("nvidia-ctk");
    AUTO_LIST StringList argv = {0};
    list_split(&argv, own ? "nvidia-cdi-hook" : "nvidia-ctk hook", " ");
    list_add(&argv, name);
    for (size_t i = 0; i < arguments->count; i++)
        list_add(&argv, arguments->items[i]);

    cJSON *hook = json_append_object(edits, "hooks");
    json_set_string(hook, "hookName", "createContainer");
    json_set_string(hook, "path", program);
    json_set(hook, "args", json_from_list(&argv));
}

static void add_driver(const GpuInventory *inventory, int64_t deadline_ms, cJSON *edits)
{
    /* Debian keeps some of the libraries in a folder of their own, behind links. */
    AUTO_FREE char *real = realpath(inventory->library_path, NULL);
    AUTO_FREE char *named_folder = path_parent(inventory->library_path);
    AUTO_LIST StringList folders = {0};
    AUTO_FREE char *searched = realpath(named_folder, NULL);
    list_adopt(&folders, path_parent(real ? real : inventory->library_path));
    if (searched && !list_contains(&folders, searched))
        list_add(&folders, searched);

    AUTO_LIST StringList links = {0};
    AUTO_LIST StringList cached = {0};
    for (size_t i = 0; i < folders.count; i++) {
        add_libraries(folders.items[i], inventory->driver_version, edits, &links);
        list_add(&cached, "--folder");
        list_add(&cached, folders.items[i]);
    }
    AUTO_FREE char *toolkit = toolkit_version(deadline_ms);
    AUTO_FREE char *version = xasprintf("--host-driver-version=%s", inventory->driver_version);
    if (links.count > 0)
        add_hook(edits, "create-symlinks", &links);
    if (version_at_least(toolkit, FIRST_TOOLKIT_WITH_COMPAT_HOOK))
        add_hook(edits, "enable-cuda-compat", &(StringList){&version, 1});
    add_hook(edits, "update-ldcache", &cached);
}

static void add_other_files(const char *version, cJSON *edits)
{
    AUTO_LIST StringList names = {0};
    AUTO_LIST StringList files = {0};
    AUTO_LIST StringList sockets = {0};
    list_split(&names, PROGRAMS, " ");
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = process_find(names.items[i]);
        AUTO_FREE char *inside = xasprintf("/usr/bin/%s", names.items[i]);
        if (path)
            add_mount(edits, path, inside, false);
    }
    find(&files, "/lib/firmware/nvidia/%s/gsp*.bin", version);
    find(&files, "/{etc,usr/share}/{vulkan/*.d,glvnd/egl_vendor.d,OpenCL/vendors}/*nvidia*");
    find(&files, "/usr/share/nvidia/nvoptix.bin");
    for (size_t i = 0; i < files.count; i++)
        add_mount(edits, files.items[i], files.items[i], false);
    find(&sockets, "/run/nvidia-{persistenced,fabricmanager}/socket");
    for (size_t i = 0; i < sockets.count; i++)
        add_mount(edits, sockets.items[i], sockets.items[i], true);
}

static void add_nodes(cJSON *edits, const StringList *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        json_set_string(json_append_object(edits, "deviceNodes"), "path", paths->items[i]);
}

/* mig is NULL for the whole GPU. */
static int add_device(cJSON *spec, const GpuDevice *gpu, const MigDevice *mig, Error *err)
{
    AUTO_LIST StringList nodes = {0};
    list_printf(&nodes, "/dev/nvidia%d", gpu->minor);
    if (mig && device_nodes_make_for_mig(gpu->minor, mig->gpu_instance, mig->compute_instance,
                                         &nodes, err) < 0)
        return error_code(err);
    cJSON *device = json_append_object(spec, "devices");
    json_set_string(device, "name", strchr(mig ? mig->cdi_name : gpu->cdi_name, '=') + 1);
    add_nodes(json_ensure_object(device, "containerEdits"), &nodes);
    return 0;
}

int cdi_write(const GpuInventory *inventory, int64_t deadline_ms, Error *err)
{
    AUTO_JSON cJSON *spec = cJSON_CreateObject();
    json_set_string(spec, "cdiVersion", CDI_VERSION);
    json_set_string(spec, "kind", GPU_CDI_KIND);
    for (const GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
        if (gpu->fault.code == 0 && add_device(spec, gpu, NULL, err) < 0)
            return error_code(err);
        for (size_t i = 0; i < gpu->mig_count && gpu->fault.code == 0; i++) {
            if (add_device(spec, gpu, &gpu->mig_devices[i], err) < 0)
                return error_code(err);
        }
    }
    if (!json_member(spec, "devices"))
        return file_remove(SPEC_PATH, err);

    /* Keeps the nvidia runtime, if a pod uses it, from adding the GPUs that its image asks for. */
    const char *environment[] = {"NVIDIA_VISIBLE_DEVICES=void"};
    cJSON *edits = json_ensure_object(spec, "containerEdits");
    AUTO_LIST StringList nodes = {0};
    find(&nodes, "/dev/nvidia{ctl,-uvm,-uvm-tools,-modeset}");
    json_set(edits, "env", cJSON_CreateStringArray(environment, 1));
    add_nodes(edits, &nodes);
    add_driver(inventory, deadline_ms, edits);
    add_other_files(inventory->driver_version, edits);
    return json_write_file(SPEC_PATH, spec, 0644, err);
}
