#include "gpu/proof.h"

#include <link.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/retry.h"
#include "gpu/cdi.h"
#include "image/containerd/cri.h"
#include "image/containerd/cri_run.h"
#include "state/files.h"
#include "state/warnings.h"
#include "types/image_ref.h"

/* Where the container has gpuboot and the libraries that it is linked with, and none of NVIDIA's.
 */
#define INSIDE "/gpuboot"
/* CUDA's start can fail by chance. */
#define FAILURE_LIMIT 3
/* A kubelet that already runs stops, every 2 seconds, the sandboxes that it does not know. */
#define ATTEMPT_LIMIT 6
#define ATTEMPT_TIMEOUT_MS MINUTE_MS

typedef struct Mounts {
    CriMount *items;
    size_t count;
    const char *loader; /* in the container */
} Mounts;

/* Gives its path in the container. */
static const char *add_program(Mounts *mounts, const char *path, const char *name)
{
    char *inside = xasprintf(INSIDE "/%s", name);
    for (size_t i = 0; i < mounts->count; i++) {
        if (text_equal(mounts->items[i].container_path, inside)) {
            free(inside);
            return mounts->items[i].container_path;
        }
    }
    *ARRAY_APPEND(mounts->items, mounts->count) =
        (CriMount){xstrdup(path), .container_path = inside};
    return inside;
}

static int add_library(struct dl_phdr_info *library, size_t size, void *context)
{
    Mounts *mounts = context;
    const char *path = library->dlpi_name;
    AUTO_LIST StringList parts = {0};
    (void)size;
    if (*path != '/' || !file_exists(path))
        return 0;
    const char *inside = add_program(mounts, path, path_name(path));
    if (library->dlpi_addr == _r_debug.r_ldbase)
        mounts->loader = inside;
    /* NVIDIA's libraries ask for the parts that libc has had, as any image with glibc gives them.
     */
    if (text_after(path_name(path), "libc.so."))
        file_find(&parts, "%.*slib{dl.so.2,m.so.6,pthread.so.0,rt.so.1}",
                  (int)(path_name(path) - path), path);
    for (size_t i = 0; i < parts.count; i++)
        (void)add_program(mounts, parts.items[i], path_name(parts.items[i]));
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

static int run_with_retries(GrpcClient *client, CriRun run, bool is_beside_kubelet, Error *err)
{
    Retry retry = {run.deadline_ms, .max_attempts = ATTEMPT_LIMIT};
    int failures = 0;
    do {
        run.deadline_ms = clock_within(ATTEMPT_TIMEOUT_MS, retry.deadline_ms);
        int r = cri_run(client, &run, err);
        if (r == 0)
            return 0;
        failures += r != CRI_RUN_STOPPED || !is_beside_kubelet;
    } while (failures < FAILURE_LIMIT && retry_wait(&retry));
    if (is_beside_kubelet && failures < FAILURE_LIMIT && error_code(err) == CRI_RUN_STOPPED) {
        warning_publish("ContainerNotProved",
                        "the kubelet has stopped each container that was to prove the GPU; leave "
                        "gpu.blockJoin out, so that this comes before the kubelet's start");
        return 0;
    }
    (void)error_wrap(err, "a container cannot use the GPU");
    return error_fix(err, "mend the container toolkit or the driver's libraries on the AMI, or set "
                          "gpu.toolkit.version and gpu.driver.version to have them installed");
}

static int prove(GrpcClient *client, CriRun run, const GpuInventory *inventory, const char *uuid,
                 const char *program, bool is_beside_kubelet, Error *err)
{
    AUTO(mounts_clear) Mounts mounts = {0};
    (void)add_program(&mounts, program, "gpuboot");
    dl_iterate_phdr(add_library, &mounts);
    /* An older toolkit makes no loader's cache in an image that has none, as this one has not. */
    AUTO_FREE char *named = path_parent(inventory->library_path);
    AUTO_FREE char *injected = realpath(named, NULL);
    AUTO_LIST StringList command = {0};
    list_add(&command, mounts.loader);
    list_add(&command, "--library-path");
    list_printf(&command, INSIDE ":%s", injected ? injected : named);
    list_split(&command, INSIDE "/gpuboot gpu-inside", " ");
    list_add(&command, uuid);
    run.command = &command;
    run.mounts = mounts.items;
    run.mount_count = mounts.count;
    return run_with_retries(client, run, is_beside_kubelet, err);
}

int proof_run(const Config *config, const GpuInventory *inventory, const char *program,
              bool is_beside_kubelet, int64_t deadline_ms, Error *err)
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
    int r =
        prove(client, run, inventory, mig ? mig->uuid : gpu->uuid, program, is_beside_kubelet, err);
    cdi_take_back();
    return r;
}
