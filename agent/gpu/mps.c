#include "gpu/mps.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "format/template.h"
#include "gpu/child.h"
#include "gpu/discover.h"
#include "net/service.h"
#include "net/systemd.h"

#define UNIT_PATH "/run/systemd/system/" MPS_UNIT
#define LIMITS_PATH MPS_DIRECTORY "/limits"

int mps_memory_mib(const GpuDevice *gpu, int replicas)
{
    return gpu->memory_mib / replicas;
}

int mps_thread_percent(int replicas)
{
    return replicas < 100 ? 100 / replicas : 1;
}

static int make_folders(Error *err)
{
    struct stat parent, shm;
    if (file_make_directory(MPS_PIPE_DIRECTORY, err) < 0 ||
        file_make_directory(MPS_DIRECTORY "/log", err) < 0 ||
        file_make_directory(MPS_SHM_DIRECTORY, err) < 0)
        return error_code(err);
    if (stat(MPS_DIRECTORY, &parent) < 0 || stat(MPS_SHM_DIRECTORY, &shm) < 0 ||
        (parent.st_dev == shm.st_dev && mount("shm", MPS_SHM_DIRECTORY, "tmpfs",
                                              MS_NOSUID | MS_NODEV | MS_NOEXEC, "size=50%") < 0))
        return error_errno(err, -errno, "mount " MPS_SHM_DIRECTORY);
    return 0;
}

int mps_start(const GpuInventory *inventory, int replicas, int64_t deadline_ms, Error *err)
{
    /* First, since the directory tells mps_stop that the GPUs are in exclusive mode. */
    if (make_folders(err) < 0)
        return error_code(err);
    AUTO_FREE char *program = process_find("nvidia-cuda-mps-control");
    if (!program) {
        (void)error_set(err, -ENOENT, "this driver came without nvidia-cuda-mps-control");
        return error_fix(err, "put it on the image, or use time-slicing");
    }
    AUTO_BUFFER Buffer limits = {0};
    for (const GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
        if (gpu->fault.code == 0)
            buffer_printf(&limits, "set_default_device_pinned_mem_limit %td %dM\n",
                          gpu - inventory->gpus, mps_memory_mib(gpu, replicas));
    }
    buffer_printf(&limits, "set_default_active_thread_percentage %d\n",
                  mps_thread_percent(replicas));
    AUTO_FREE char *unit =
        template_render("units/" MPS_UNIT, &(TemplateValue){"control", program}, 1);
    if (file_write_text(LIMITS_PATH, limits.data, 0644, err) < 0 ||
        file_write_text(UNIT_PATH, unit, 0644, err) < 0)
        return error_code(err);
    return service_bring_up(MPS_UNIT, &(StringList){(char *[]){LIMITS_PATH}, 1}, deadline_ms, err);
}

/* One that fails here is a sick GPU, which must not keep the others in MPS. */
static void open_gpus_to_all(int64_t deadline_ms)
{
    AUTO_HARDWARE GpuHardware hardware = {0};
    gpu_discover(PCI_DEVICES_DIRECTORY, &hardware);
    for (size_t i = 0; i < hardware.count; i++) {
        AUTO_LIST StringList arguments = {0};
        AUTO_JSON cJSON *answer = NULL;
        Error err = {0};
        list_split(&arguments, "gpu-probe --after-mps", " ");
        list_add(&arguments, hardware.gpus[i].address);
        if (gpu_child_run(&arguments, deadline_ms, &answer, &err) < 0)
            log_warning("GPU %zu: %s; %s", i, err.message, error_remedy(&err));
    }
}

int mps_stop(int64_t deadline_ms, Error *err)
{
    if (!file_exists(MPS_DIRECTORY))
        return 0;
    if (service_stop(MPS_UNIT, deadline_ms, err) < 0 || file_remove(UNIT_PATH, err) < 0 ||
        systemd_reload(deadline_ms, err) < 0)
        return error_code(err);
    open_gpus_to_all(deadline_ms);
    if (umount2(MPS_SHM_DIRECTORY, MNT_DETACH) < 0 && errno != EINVAL && errno != ENOENT)
        return error_errno(err, -errno, "unmount " MPS_SHM_DIRECTORY);
    return file_remove_tree(MPS_DIRECTORY, err);
}

bool mps_is_wanted(const GpuConfig *config)
{
    return gpu_sharing_of(config, NULL).mode == SHARING_MPS && offerer_is_gpuboot(config->offerer);
}
