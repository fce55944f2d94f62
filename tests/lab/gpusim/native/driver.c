#include "driver.h"

#include <cjson/cJSON.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define NODE_FOLDER "/var/lib/gpusim"
#define CONTAINER_FOLDER "/etc/OpenCL/vendors/gpusim-nvidia"

enum {
    NVIDIA_MAJOR = 195,
    CONTROL_MINOR = 255,
    SETTINGS_SIZE = MAX_GPUS * sizeof(GpuSettings),
};

Driver driver;
static GpuSettings *settings;

static bool is_in_container(void)
{
    return !getenv("GPUSIM_DIR") && access(NODE_FOLDER, F_OK) != 0;
}

char *driver_path(char path[PATH_MAX], const char *format, ...)
{
    const char *folder = is_in_container() ? CONTAINER_FOLDER : getenv("GPUSIM_DIR");
    int length = snprintf(path, PATH_MAX, "%s/", folder ? folder : NODE_FOLDER);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path + length, PATH_MAX - length, format, arguments);
    va_end(arguments);
    return path;
}

bool driver_file_exists(const char *name)
{
    char path[PATH_MAX];

    return access(driver_path(path, "%s", name), F_OK) == 0;
}

bool driver_fault(const char *name, const Gpu *gpu)
{
    char path[PATH_MAX];

    if (access(driver_path(path, "faults/%s", name), F_OK) == 0)
        return true;
    for (unsigned position = 0; position < MAX_GPUS; position++)
        if ((!gpu || gpu->position == position) &&
            access(driver_path(path, "faults/%s.%u", name, position), F_OK) == 0)
            return true;
    return false;
}

bool driver_fault_once(const char *name)
{
    char path[PATH_MAX];

    return unlink(driver_path(path, "faults/%s", name)) == 0;
}

void driver_hang_on(const char *name, const Gpu *gpu)
{
    while (driver_fault(name, gpu))
        usleep(200 * 1000);
}

static cJSON *read_json(const char *name)
{
    char path[PATH_MAX];
    char text[16384];
    FILE *file = fopen(driver_path(path, "%s", name), "re");

    if (!file)
        return NULL;
    size_t size = fread(text, 1, sizeof text, file);
    fclose(file);
    return cJSON_ParseWithLength(text, size);
}

static unsigned number(const cJSON *object, const char *key)
{
    const cJSON *item = cJSON_GetObjectItem(object, key);

    return cJSON_IsTrue(item) ? 1 : (unsigned)item->valueint;
}

static void copy_text(char text[TEXT_SIZE], const cJSON *object, const char *key)
{
    snprintf(text, TEXT_SIZE, "%s", cJSON_GetObjectItem(object, key)->valuestring);
}

static void read_model(const cJSON *model)
{
    const cJSON *item;

    copy_text(driver.name, model, "name");
    driver.device_id = number(model, "device_id");
    driver.subsystem_id = number(model, "subsystem_id");
    driver.memory_mib = number(model, "memory_mib");
    driver.capability = number(model, "capability");
    driver.multiprocessors = number(model, "multiprocessors");
    driver.links = number(model, "links");
    driver.lanes = number(model, "lanes");
    driver.vgpu = number(model, "vgpu");
    cJSON_ArrayForEach (item, cJSON_GetObjectItem(model, "mig_profiles")) {
        MigProfile *profile = &driver.profiles[driver.profile_count++];
        copy_text(profile->name, item, "name");
        profile->kind = number(item, "kind");
        profile->id = number(item, "id");
        profile->compute_slices = number(item, "compute_slices");
        profile->memory_slices = number(item, "memory_slices");
        profile->memory_mib = number(item, "memory_mib");
        profile->max_instances = number(item, "max_instances");
    }
}

/* Run as root, NVIDIA's libraries make the device nodes that they miss. */
static bool have_device_node(const char *name, unsigned minor)
{
    char path[PATH_MAX];

    driver_path(path, "dev/%s", name);
    if (!is_in_container() && mknod(path, S_IFCHR, makedev(NVIDIA_MAJOR, minor)) == 0)
        chmod(path, 0666);
    return !is_in_container() || access(path, F_OK) == 0;
}

static void add_gpu(const cJSON *item, bool first_client)
{
    Gpu *gpu = &driver.gpus[driver.gpu_count];
    char name[TEXT_SIZE];

    copy_text(gpu->uuid, item, "uuid");
    gpu->position = number(item, "position");
    gpu->bus = number(item, "bus");
    gpu->slot = number(item, "slot");
    gpu->minor = number(item, "minor");
    gpu->settings = &settings[gpu->position];
    snprintf(name, sizeof name, "nvidia%u", gpu->minor);
    driver.gpu_count += have_device_node(name, gpu->minor);
    snprintf(name, sizeof name, "inforom/mig.%u", gpu->position);
    if (first_client)
        gpu->settings->mig = gpu->settings->mig_pending = driver_file_exists(name);
}

/* Returns whether this process is the first to use the module since it was loaded. */
static bool map_settings(void)
{
    char path[PATH_MAX];
    bool may_write = !is_in_container();
    int fd = open(driver_path(path, "boot/settings"),
                  (may_write ? O_RDWR | O_CREAT : O_RDONLY) | O_CLOEXEC, 0666);
    bool first = lseek(fd, 0, SEEK_END) == 0;

    if (may_write && ftruncate(fd, SETTINGS_SIZE) < 0)
        abort();
    settings = mmap(NULL, SETTINGS_SIZE, PROT_READ | PROT_WRITE,
                    may_write ? MAP_SHARED : MAP_PRIVATE, fd, 0);
    close(fd);
    return first;
}

/* One build serves every release: the library's version is the end of its file name. */
static bool library_has_version(const char *version)
{
    char path[PATH_MAX];
    Dl_info library;

    if (!dladdr(&driver, &library) || !realpath(library.dli_fname, path))
        return false;
    const char *suffix = strstr(strrchr(path, '/'), ".so.");
    return suffix && strcmp(suffix + strlen(".so."), version) == 0;
}

DriverStatus driver_open(void)
{
    char path[PATH_MAX];
    const cJSON *item;
    cJSON *module = read_json("boot/driver.json");

    if (!module || !have_device_node("nvidiactl", CONTROL_MINOR)) {
        cJSON_Delete(module);
        return DRIVER_NOT_LOADED;
    }
    if (is_in_container())
        driver_hang_on("containers-hang", NULL);
    driver = (Driver){0};
    copy_text(driver.version, module, "version");
    if (!library_has_version(driver.version) || driver_fault("version-mismatch", NULL)) {
        cJSON_Delete(module);
        return DRIVER_MISMATCH;
    }
    driver.clients_fd = open(driver_path(path, "boot/clients"), O_RDONLY | O_CLOEXEC);
    flock(driver.clients_fd, LOCK_SH);
    driver.cuda_version = (int)number(module, "cuda_version");
    driver.nvswitch = number(module, "nvswitch");
    read_model(cJSON_GetObjectItem(module, "model"));
    bool first_client = map_settings();
    cJSON_ArrayForEach (item, cJSON_GetObjectItem(module, "gpus"))
        add_gpu(item, first_client);
    cJSON_Delete(module);
    return DRIVER_OPEN;
}

void driver_close(void)
{
    munmap(settings, SETTINGS_SIZE);
    close(driver.clients_fd);
}

bool driver_has_other_clients(void)
{
    bool alone = flock(driver.clients_fd, LOCK_EX | LOCK_NB) == 0;

    flock(driver.clients_fd, LOCK_SH);
    return !alone || driver_fault("driver-in-use", NULL);
}

void driver_mig_uuid(const Gpu *gpu, unsigned gpu_instance, unsigned compute_instance,
                     char uuid[TEXT_SIZE])
{
    snprintf(uuid, TEXT_SIZE, "MIG-%02x%02x%.32s", gpu_instance, compute_instance,
             gpu->uuid + strlen("GPU-0000"));
}

bool driver_mig_device(const Gpu *gpu, unsigned index, unsigned *ret_gpu_instance,
                       unsigned *ret_compute_instance)
{
    for (unsigned gi = 0; gi < MAX_GPU_INSTANCES; gi++)
        for (unsigned ci = 0; ci < MAX_COMPUTE_INSTANCES; ci++)
            if (gpu->settings->instances[gi].compute_slices[ci] && index-- == 0) {
                *ret_gpu_instance = gi;
                *ret_compute_instance = ci;
                return true;
            }
    return false;
}
