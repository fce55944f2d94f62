#include "image/pull.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "image/use_cri.h"

#define OVERLAYFS_DIRECTORY_NAME "io.containerd.snapshotter.v1.overlayfs"
/* containerd has been started before any pull, so it is at most restarting. */
#define CONNECT_TIMEOUT_MS SECOND_MS
#define LISTING_TIMEOUT_MS (10 * SECOND_MS)
#define LISTING_PAUSE_MS 2

typedef struct Attempt {
    Unpacker *unpacker;
    Pull *pull;
    Store store;
    PullSettings settings;
    char *snapshotter_directory;
} Attempt;

/* The CRI learns of an image by an event of containerd's, and announces that to nobody. */
static int wait_until_listed(Attempt *attempt, const char *id, Error *err)
{
    Pull *pull = attempt->pull;
    int64_t deadline_ms = clock_now_ms() + LISTING_TIMEOUT_MS;
    while (clock_left_ms(deadline_ms) > 0) {
        if (cri_image_status(attempt->store.client, pull->name, deadline_ms, &pull->image, err) < 0)
            return error_code(err);
        if (text_equal(pull->image.id, id))
            return 0;
        clock_sleep_ms(LISTING_PAUSE_MS);
    }
    return error_set(err, PULL_USE_CRI, "the CRI does not list what gpuboot has stored");
}

static int pull_natively(Attempt *attempt, Error *err)
{
    Pull *pull = attempt->pull;
    if (!text_equal(path_name(attempt->snapshotter_directory), OVERLAYFS_DIRECTORY_NAME))
        return error_set(err, PULL_USE_CRI,
                         "containerd's snapshotter is not overlayfs, but that in %s",
                         attempt->snapshotter_directory);
    if (attempt->settings.obstacle)
        return error_set(err, PULL_USE_CRI, "%s", attempt->settings.obstacle);

    AUTO_IMAGE_REF ImageRef ref = {0};
    AUTO_REGISTRY Registry *registry = NULL;
    AUTO_IMAGE Image image = {0};
    Workspace workspace;
    if (image_ref_parse(pull->name, &ref, err) < 0 ||
        registry_open(&ref, &attempt->settings, attempt->store.deadline_ms, &registry, err) < 0 ||
        manifest_resolve(registry, &ref, &pull->meter.cancelled, &image, err) < 0 ||
        workspace_open(&attempt->store, attempt->snapshotter_directory, &workspace, err) < 0)
        return error_code(err);

    UnpackRequest request = {&ref,        &image, registry, &workspace, &attempt->settings.reserve,
                             &pull->meter};
    int r = unpack_image(attempt->unpacker, &request, err);
    if (r == 0)
        r = store_name_image(&workspace.store, &ref, &image, err);
    workspace_close(&workspace, r < 0);
    return r < 0 ? r : wait_until_listed(attempt, image.config.digest, err);
}

static int pull_through_cri(Attempt *attempt, Error *err)
{
    const Store *store = &attempt->store;
    Pull *pull = attempt->pull;
    pull->meter.total_bytes = 0;
    if (space_check(&attempt->settings.reserve, attempt->snapshotter_directory, 1, err) ==
            -ENOSPC ||
        cri_pull(store->client, pull->name, &attempt->settings, store->deadline_ms, err) < 0 ||
        store_pin(store, pull->name, err) < 0)
        return error_code(err);
    return cri_image_status(store->client, pull->name, store->deadline_ms, &pull->image, err);
}

static int pull_either_way(Attempt *attempt, Error *err)
{
    Pull *pull = attempt->pull;
    if (!pull->needs_cri) {
        int r = pull_natively(attempt, err);
        if (r != PULL_USE_CRI)
            return r;
        log_info("%s goes through the CRI: %s", pull->name, err->message);
        pull->needs_cri = true;
    }
    return pull_through_cri(attempt, err);
}

/* The room is taken before the pull: after it, what other pulls give back would pass for more. */
static int pull_unless_misfit(Attempt *attempt, Error *err)
{
    const char *name = attempt->pull->name;
    Room room = space_measure(&attempt->settings.reserve, attempt->snapshotter_directory);
    ImageMisfit earlier;
    if (image_misfit_read(name, &earlier) && !space_has_grown(earlier.room, room))
        return (*err = earlier.error).code;

    Error unsaved = {0};
    int r = pull_either_way(attempt, err);
    if (r == -ENOSPC && image_misfit_save(name, &(ImageMisfit){room, *err}, &unsaved) < 0)
        log_error(&unsaved);
    return r;
}

static int pin_present(const Attempt *attempt, Error *err)
{
    const Pull *pull = attempt->pull;
    if (pull->image.pinned)
        return 0;
    int r = pull->pin_until_used ? store_was_unpinned(&attempt->store, pull->name, err) : 0;
    return r == 0 ? store_pin(&attempt->store, pull->name, err) : r < 0 ? r : 0;
}

static void attempt_clear(Attempt *attempt)
{
    grpc_close(&attempt->store.client);
    pull_settings_clear(&attempt->settings);
    free(attempt->snapshotter_directory);
}

int pull_once(Unpacker *unpacker, const PullOptions *options, Pull *pull, int64_t deadline_ms,
              Error *err)
{
    AUTO(attempt_clear) Attempt attempt = {unpacker, pull, .store.deadline_ms = deadline_ms};
    GrpcClient **client = &attempt.store.client;
    pull->meter.total_bytes = 0;
    pull->meter.done_bytes = 0;
    /* `init` and the background puller can both want an image. If /run is full, both pull it. */
    AUTO_CLOSE int lock = options->in_boot ? image_misfit_lock(pull->name, deadline_ms, err) : -1;
    if (lock == -ETIMEDOUT)
        return lock;
    if (grpc_connect(options->socket_path, clock_within(CONNECT_TIMEOUT_MS, deadline_ms), client,
                     err) < 0) {
        if (err->code == -EACCES)
            return error_fix(err, "run gpuboot as root");
        err->code = -ECONNREFUSED;
        return error_fix(err, "start containerd; 'journalctl -u containerd' says why it stopped");
    }
    if (cri_image_status(*client, pull->name, deadline_ms, &pull->image, err) < 0 ||
        cri_snapshotter_directory(*client, deadline_ms, &attempt.snapshotter_directory, err) < 0)
        return error_code(err);
    if (file_is_directory(attempt.snapshotter_directory) &&
        workspace_sweep(&attempt.store, attempt.snapshotter_directory, err) < 0)
        log_warning("%s; %s", err->message, error_remedy(err));
    if (pull->image.present && !options->refresh)
        return pin_present(&attempt, err);

    pull_settings_read(options->socket_path, options->config, &attempt.settings);
    if (options->hosts_directory)
        text_replace(&attempt.settings.hosts_directories, options->hosts_directory);
    return options->in_boot ? pull_unless_misfit(&attempt, err) : pull_either_way(&attempt, err);
}
