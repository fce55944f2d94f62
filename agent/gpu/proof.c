#include "gpu/proof.h"

#include <link.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/retry.h"
#include "gpu/cdi.h"
#include "gpu/mps.h"
#include "image/containerd/cri.h"
#include "image/containerd/cri_run.h"
#include "state/files.h"
#include "state/warnings.h"
#include "types/image_ref.h"

/* Where the container has gpuboot and the libraries that it is linked with, and none of NVIDIA's.
 */
#define INSIDE "/gpuboot"
/* A kubelet that already runs removes a sandbox that it does not know, and CUDA's start can fail.
 */
#define ATTEMPTS 3
#define ATTEMPT_TIMEOUT_MS MINUTE_MS

typedef struct Mounts {
    CriMount *items;
    size_t count;
    char *loader; /* in the container */
} Mounts;

static void add_program(Mounts *mounts, const char *path, const char *name)
{
    char *inside = xasprintf(INSIDE "/%s", name);
    for (size_t i = 0; i < mounts->count; i++) {
        if (text_equal(mounts->items[i].container_path, inside)) {
            free(inside);
            return;
        }
    }
    *ARRAY_APPEND(mounts->items, mounts->count) =
        (CriMount){xstrdup(path), .container_path = inside};
    if (text_after(name, "ld-linux"))
        mounts->loader = inside;
}

static int add_library(struct dl_phdr_info *library, size_t size, void *mounts)
{
    const char *path = library->dlpi_name;
    AUTO_LIST StringList parts = {0};
    (void)size;
    if (*path == '/' && file_exists(path))
        add_program(mounts, path, path_name(path));
    /* NVIDIA's libraries ask for the parts that libc has had, as any image with glibc gives them.
     */
    if (text_after(path_name(path), "libc.so."))
        file_find(&parts, "%.*slib{dl.so.2,m.so.6,pthread.so.0,rt.so.1}",
                  (int)(path_name(path) - path), path);
    for (size_t i = 0; i < parts.count; i++)
        add_program(mounts, parts.items[i], path_name(parts.items[i]));
    return 0;
}

static void mounts_clear(Mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->items[i].host_path);
        free(mounts->items[i].container_path);
    }
    free(mounts->items);
}

static int run_with_retries(GrpcClient *client, CriRun run, Error *err)
{
    Retry retry = {run.deadline_ms, .max_attempts = ATTEMPTS};
    do {
        run.deadline_ms = clock_within(ATTEMPT_TIMEOUT_MS, retry.deadline_ms);
        if (cri_run(client, &run, err) == 0)
            return 0;
    } while (retry_wait(&retry));
    (void)error_wrap(err, "a container cannot use the GPU");
    return error_fix(err, "mend the container toolkit or the driver's libraries on the AMI, or set "
                          "gpu.toolkit.version and gpu.driver.version to have them installed");
}

static int prove(GrpcClient *client, CriRun run, const GpuInventory *inventory, const char *uuid,
                 bool uses_mps, const char *program, Error *err)
{
    AUTO(mounts_clear) Mounts mounts = {0};
    add_program(&mounts, program, "gpuboot");
    dl_iterate_phdr(add_library, &mounts);
    if (uses_mps) {
        *ARRAY_APPEND(mounts.items, mounts.count) =
            (CriMount){xstrdup(MPS_PIPE_DIRECTORY), xstrdup(MPS_CONTAINER_PIPE), true};
        *ARRAY_APPEND(mounts.items, mounts.count) =
            (CriMount){xstrdup(MPS_SHM_DIRECTORY), xstrdup("/dev/shm"), true};
        run.variable = "CUDA_MPS_PIPE_DIRECTORY";
        run.value = MPS_CONTAINER_PIPE;
    }
    /* An older toolkit makes no loader's cache in an image that has none, as this one has not. */
    AUTO_FREE char *named = path_parent(inventory->library_path);
    AUTO_FREE char *injected = realpath(named, NULL);
    AUTO_LIST StringList command = {0};
    list_add(&command, mounts.loader ? mounts.loader : INSIDE "/gpuboot");
    list_add(&command, "--library-path");
    list_printf(&command, INSIDE ":%s", injected ? injected : named);
    list_split(&command, INSIDE "/gpuboot gpu-inside", " ");
    list_add(&command, uuid);
    run.command = &command;
    run.mounts = mounts.items;
    run.mount_count = mounts.count;
    return run_with_retries(client, run, err);
}

int proof_run(const Config *config, const GpuInventory *inventory, bool uses_mps,
              const char *program, int64_t deadline_ms, Error *err)
{
    AUTO_CONTAINERD_SETTINGS ContainerdSettings settings = {0};
    AUTO_GRPC GrpcClient *client = NULL;
    AUTO_CRI_IMAGE CriImage image = {0};
    AUTO_FREE char *name = NULL;
    containerd_settings_read(&settings);
    if (grpc_connect(settings.socket_path, deadline_ms, &client, err) < 0 ||
        (settings.sandbox_image && (image_ref_normalize(settings.sandbox_image, &name, err) < 0 ||
                                    cri_image_status(client, name, deadline_ms, &image, err) < 0)))
        return error_code(err);
    if (!image.present) {
        warning_publish(
            "ContainerNotProved",
            "the node has no sandbox image yet, so no container has been started on a GPU "
            "before the join; put the sandbox image on the AMI");
        return 0;
    }

    const GpuDevice *gpu = inventory->gpus;
    while (gpu->fault.code < 0)
        gpu++;
    const MigDevice *mig = gpu->mig_count > 0 ? gpu->mig_devices : NULL;
    AUTO_FREE char *device = NULL;
    if (cdi_lend(config, mig ? mig->cdi_name : gpu->cdi_name, &device, err) < 0)
        return error_code(err);
    CriRun run = {name, device, .log_directory = PROOF_LOG_DIRECTORY, .deadline_ms = deadline_ms};
    int r = prove(client, run, inventory, mig ? mig->uuid : gpu->uuid, uses_mps, program, err);
    cdi_take_back();
    return r;
}
