#include "gpu/cdi_driver.h"

#include "base/file.h"
#include "base/process.h"
#include "base/version.h"
#include "gpu/cdi_edits.h"

#define PROGRAMS                                                                                   \
    "nvidia-smi nvidia-debugdump nvidia-persistenced nvidia-cuda-mps-control "                     \
    "nvidia-cuda-mps-server nvidia-imex nvidia-imex-ctl"
#define XORG_FOLDERS "{nvidia/xorg,xorg/modules{,/updates}/{drivers,extensions}}"

/* Names that programs ask for, and that the host need not have. From the toolkit's source. */
static const struct {
    const char *library;
    const char *link;
} extra_links[] = {
    {"libcuda.so.", "libcuda.so"},
    {"libGLX_nvidia.so.", "libGLX_indirect.so.0"},
    {"libglxserver_nvidia.so.", "libglxserver_nvidia.so"},
    {"libnvidia-allocator.so.", "gbm/nvidia-drm_gbm.so"},
    {"libnvidia-opticalflow.so.", "libnvidia-opticalflow.so"},
    {"libnvidia-vulkan-producer.so.", "libnvidia-vulkan-producer.so"},
};

static void list_extra_links(const char *library, StringList *links)
{
    AUTO_FREE char *folder = path_parent(library);
    for (size_t i = 0; i < ARRAY_SIZE(extra_links); i++) {
        AUTO_FREE char *link = xasprintf("%s/%s", folder, extra_links[i].link);
        if (text_after(path_name(library), extra_links[i].library))
            cdi_list_link(links, library, link);
    }
}

/* Every library named after the driver's version, and the links by which programs ask for them. */
static void add_libraries(const StringList *folders, const char *version, cJSON *edits,
                          StringList *links)
{
    AUTO_LIST StringList found = {0};
    AUTO_LIST StringList libraries = {0};
    AUTO_LIST StringList names = {0};
    for (size_t i = 0; i < folders->count; i++) {
        const char *folder = folders->items[i];
        file_find(&found, "%s/{,vdpau/}*.so.%s", folder, version);
        file_find(&found, "%s/libnvidia-{nvvm70,egl-*}.so.*", folder);
        file_find(&found,
                  "{%s,/usr/lib}/" XORG_FOLDERS "/{nvidia_drv.so,libglxserver_nvidia.so.%s}",
                  folder, version);
        file_find(&names, "%s/lib{cuda,nv,*nvidia}*.so{,.[0-9]}", folder);
    }
    for (size_t i = 0; i < found.count; i++) {
        AUTO_FREE char *target = file_link_target(found.items[i]);
        if (target || list_contains(&libraries, found.items[i]))
            continue;
        list_add(&libraries, found.items[i]);
        cdi_add_mount(edits, found.items[i], found.items[i], "ro");
        list_extra_links(found.items[i], links);
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *real = realpath(names.items[i], NULL);
        if (real && !text_equal(real, names.items[i]) && list_contains(&libraries, real))
            cdi_list_link(links, real, names.items[i]);
    }
}

/* Debian keeps some of the libraries in a folder of their own, behind links. */
static void find_library_folders(const GpuInventory *inventory, StringList *ret)
{
    AUTO_FREE char *real = realpath(inventory->library_path, NULL);
    AUTO_FREE char *named_folder = path_parent(inventory->library_path);
    AUTO_FREE char *searched = realpath(named_folder, NULL);
    list_adopt(ret, path_parent(real ? real : inventory->library_path));
    if (searched && !list_contains(ret, searched))
        list_add(ret, searched);
}

static void add_hooks(const StringList *folders, const StringList *links, const char *version,
                      const char *toolkit_version, cJSON *edits)
{
    AUTO_FREE char *version_option = xasprintf("--host-driver-version=%s", version);
    AUTO_LIST StringList cached = {0};
    for (size_t i = 0; i < folders->count; i++) {
        list_add(&cached, "--folder");
        list_add(&cached, folders->items[i]);
    }
    /* A toolkit before 1.18 fails the container over a hook that it does not know. */
    const struct {
        const char *name;
        const char *first_toolkit;
        const StringList *arguments;
    } hooks[] = {
        {"create-symlinks", "1.0", links},
        {"enable-cuda-compat", "1.17.5", &(StringList){&version_option, 1}},
        {"update-ldcache", "1.0", &cached},
        {"disable-device-node-modification", "1.18.0", NULL},
        {"update-application-profile", "1.20.0", NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
        if (version_at_least(toolkit_version, hooks[i].first_toolkit) &&
            (!hooks[i].arguments || hooks[i].arguments->count > 0))
            cdi_add_hook(edits, hooks[i].name, hooks[i].arguments);
    }
}

static void add_programs(cJSON *edits)
{
    AUTO_LIST StringList names = {0};
    list_split(&names, PROGRAMS, " ");
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = process_find(names.items[i]);
        AUTO_FREE char *inside = xasprintf("/usr/bin/%s", names.items[i]);
        if (path)
            cdi_add_mount(edits, path, inside, "ro");
    }
}

/* Vulkan's loader reads both folders, and would list a GPU once for each file. */
static void add_vulkan_files(cJSON *edits)
{
    AUTO_LIST StringList files = {0};
    AUTO_LIST StringList taken = {0};
    file_find(&files, "/{etc,usr/share}/vulkan/*.d/*nvidia*");
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *inside = xasprintf("/etc%s", strstr(files.items[i], "/vulkan/"));
        if (!list_contains(&taken, inside))
            cdi_add_mount(edits, files.items[i], inside, "ro");
        list_add(&taken, inside);
    }
}

static void add_other_files(const char *version, cJSON *edits)
{
    AUTO_LIST StringList files = {0};
    AUTO_LIST StringList sockets = {0};
    file_find(&files, "/lib/firmware/nvidia/%s/gsp*.bin", version);
    file_find(&files, "/{etc,usr/share}/{glvnd/egl_vendor.d,egl/egl_external_platform.d,"
                      "X11/xorg.conf.d,OpenCL/vendors}/*nvidia*");
    file_find(&files, "/usr/share/nvidia/nvoptix.bin");
    for (size_t i = 0; i < files.count; i++)
        cdi_add_mount(edits, files.items[i], files.items[i], "ro");
    file_find(&sockets, "/run/nvidia-{persistenced,fabricmanager}/socket");
    for (size_t i = 0; i < sockets.count; i++)
        cdi_add_mount(edits, sockets.items[i], sockets.items[i], "noexec");
}

void cdi_add_driver(const GpuInventory *inventory, const char *toolkit_version, cJSON *edits)
{
    const char *version = inventory->driver_version;
    AUTO_LIST StringList folders = {0};
    AUTO_LIST StringList links = {0};
    AUTO_LIST StringList nodes = {0};
    find_library_folders(inventory, &folders);

    /* The first keeps the nvidia runtime from adding the GPUs that the image asks for. */
    AUTO_FREE char *search_path = list_join(&folders, ":");
    AUTO_FREE char *libraries = xasprintf("NVIDIA_CTK_LIBCUDA_DIR=%s", search_path);
    json_set(edits, "env",
             cJSON_CreateStringArray(ARGV("NVIDIA_VISIBLE_DEVICES=void", libraries), 2));
    file_find(&nodes, "/dev/{nvidia{ctl,-uvm,-uvm-tools,-modeset},gdrdrv}");
    cdi_add_nodes(edits, &nodes);
    add_libraries(&folders, version, edits, &links);
    add_hooks(&folders, &links, version, toolkit_version, edits);
    add_programs(edits);
    add_vulkan_files(edits);
    add_other_files(version, edits);
}
