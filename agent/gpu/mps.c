#include "gpu/mps.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/process.h"
#include "format/template.h"
#include "net/systemd.h"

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
    if (make_folders(err) < 0 ||
        file_write_text(MPS_DIRECTORY "/limits", limits.data, 0644, err) < 0 ||
        file_write_text("/run/systemd/system/" MPS_UNIT, unit, 0644, err) < 0)
        return error_code(err);
    return systemd_start(MPS_UNIT, deadline_ms, err);
}

bool mps_is_wanted(const GpuConfig *config)
{
    return config->sharing.mode == SHARING_MPS && !config->external_plugin;
}
