#include "image/sandbox.h"

#include "aws/ecr.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/retry.h"
#include "image/containerd/cri.h"
#include "image/containerd/runtime_call.h"
#include "image/containerd/store.h"
#include "image/settings.h"
#include "types/image_ref.h"

#define OPTIONAL_PULL_TIMEOUT_MS (10 * SECOND_MS)

/* The transfer service, which `--local` avoids, would send SOCI to a registry for the layers. */
static int import_archive(const ContainerdSettings *settings, int64_t deadline_ms, Error *err)
{
    AUTO_LIST StringList argv = {0};
    list_add(&argv, "ctr");
    list_printf(&argv, "--address=%s", settings->socket_path);
    list_split(&argv, "--namespace=k8s.io images import", " ");
    if (settings->snapshotter) {
        list_printf(&argv, "--snapshotter=%s", settings->snapshotter);
        list_split(&argv, "--local --discard-unpacked-layers=false", " ");
    }
    list_add(&argv, SANDBOX_ARCHIVE_PATH);
    if (process_run_argv((const char *const *)argv.items, deadline_ms, err) == 0)
        return 0;
    (void)error_wrap(err, "import the sandbox image");
    return error_fix(err, "put a sound " SANDBOX_ARCHIVE_PATH " on the image, or name another "
                          "sandbox image in containerd.config");
}

static int pull(GrpcClient *client, const char *socket_path, const char *name, int64_t deadline_ms,
                Error *err)
{
    AUTO_PULL_SETTINGS PullSettings settings = {0};
    pull_settings_read(socket_path, NULL, &settings);
    Retry retry = {.deadline_ms = deadline_ms};
    while (cri_pull(client, name, &settings, deadline_ms, err) < 0) {
        if (err->code == -ENOENT || err->code == -EACCES || err->code == -ENOSPC ||
            !retry_wait(&retry))
            return error_wrap(err, "pull the sandbox image %s", name);
    }
    return 0;
}

static int fetch(GrpcClient *client, const ContainerdSettings *settings, const char *name,
                 int64_t deadline_ms, Error *err)
{
    const char *socket_path = settings->socket_path;
    AUTO_FREE char *host = xstrndup(name, strcspn(name, "/"));
    if (text_equal(host, "localhost"))
        return import_archive(settings, deadline_ms, err) < 0 ? error_code(err) : 1;
    if (ecr_is_private_registry(host))
        return pull(client, socket_path, name, deadline_ms, err) < 0 ? error_code(err) : 1;

    /* containerd can pull this one by itself when the first pod comes, so the join need not wait.
     */
    if (pull(client, socket_path, name, clock_within(OPTIONAL_PULL_TIMEOUT_MS, deadline_ms), err) ==
        0)
        return 1;
    log_warning("%s; %s", err->message, error_remedy(err));
    return 0;
}

int sandbox_image_ensure(int64_t deadline_ms, Error *err)
{
    AUTO_CONTAINERD_SETTINGS ContainerdSettings settings = {0};
    AUTO_GRPC GrpcClient *client = NULL;
    AUTO_CRI_IMAGE CriImage image = {0};
    AUTO_FREE char *name = NULL;
    containerd_settings_read(&settings);
    if (grpc_connect(settings.socket_path, deadline_ms, &client, err) < 0)
        return error_fix(err, CONTAINERD_FIX);
    if (!settings.sandbox_image)
        return 0;
    if (image_ref_normalize(settings.sandbox_image, &name, err) < 0 ||
        cri_image_status(client, name, deadline_ms, &image, err) < 0)
        return error_code(err);

    /*
     * The AMI has it unpacked for overlayfs alone. From 2.2.3, containerd names the image when it
     * unpacks it for another snapshotter, and SOCI then looks for it in a registry.
     */
    bool needs_unpacking =
        settings.snapshotter && text_after(name, "localhost/") && file_exists(SANDBOX_ARCHIVE_PATH);
    bool is_ready = image.present && !needs_unpacking;
    int r = is_ready ? 1 : fetch(client, &settings, name, deadline_ms, err);
    if (r <= 0 || (is_ready && image.pinned))
        return r < 0 ? r : 0;
    r = store_pin(&(Store){client, .deadline_ms = deadline_ms}, name, err);
    if (r != -ESRCH)
        return r;
    (void)error_set(err, -ENOENT, "containerd does not have the sandbox image %s", name);
    return error_fix(err, "name a sandbox image that " SANDBOX_ARCHIVE_PATH " holds");
}
