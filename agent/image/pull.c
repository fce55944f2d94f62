#include "image/pull.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "image/use_cri.h"
#include "state/progress.h"

#define OVERLAYFS_DIRECTORY_NAME "io.containerd.snapshotter.v1.overlayfs"
/* containerd has been started before any pull, so it is at most restarting. */
#define CONNECT_TIMEOUT_MS SECOND_MS
#define LISTING_TIMEOUT_MS (10 * SECOND_MS)
#define LISTING_PAUSE_MS 2
/* Of less, the time says nothing about the rate. */
#define RATE_WORTHY_SIZE 1000000
#define UNDO_TIMEOUT_MS (2 * MINUTE_MS)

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

/* As with imagePullPolicy: Always, where the registry still has to accept the login. */
static bool is_current(const Attempt *attempt, Registry *registry, const ImageRef *ref)
{
    const CriImage *image = &attempt->pull->image;
    Error ignored = {0};
    if (!attempt->settings.pod_login || !image->chain_id)
        return false;
    AUTO_FREE char *digest = registry_find_digest(registry, ref->digest ? ref->digest : ref->tag,
                                                  attempt->pull->cancelled);
    AUTO_FREE char *name = xasprintf("%s/%s@%s", ref->host, ref->repository, digest ? digest : "");
    return list_contains(&image->repo_digests, name) &&
           store_has_snapshot(&attempt->store, image->chain_id, &ignored) > 0;
}

static int store_image(Attempt *attempt, Registry *registry, const ImageRef *ref,
                       const Image *image, Error *err)
{
    bool for_pod = attempt->settings.pod_login != NULL;
    Pull *pull = attempt->pull;
    Workspace workspace;
    if (workspace_open(&attempt->store, attempt->snapshotter_directory, &workspace, err) < 0)
        return error_code(err);
    UnpackRequest request = {
        ref,          image,           registry, &workspace, &attempt->settings.reserve,
        &pull->meter, pull->cancelled, for_pod};
    int r = unpack_image(attempt->unpacker, &request, err);
    if (r == 0)
        r = store_name_image(&workspace.store, ref, image, !for_pod, err);
    workspace_close(&workspace, r < 0);
    return r;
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
    if (image_ref_parse(pull->name, &ref, err) < 0 ||
        registry_open(&ref, &attempt->settings, attempt->store.deadline_ms, &registry, err) < 0)
        return error_code(err);
    if (is_current(attempt, registry, &ref))
        return 0;
    if (manifest_resolve(registry, &ref, pull->cancelled, &image, err) < 0 ||
        store_image(attempt, registry, &ref, &image, err) < 0)
        return error_code(err);
    return wait_until_listed(attempt, image.config.digest, err);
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
    attempt->pull->is_known_misfit = !attempt->pull->has_more_room &&
                                     image_misfit_read(name, &earlier) &&
                                     !space_has_grown(earlier.room, room);
    if (attempt->pull->is_known_misfit)
        return (*err = earlier.error).code;

    Error unsaved = {0};
    int r = pull_either_way(attempt, err);
    if (r == -ENOSPC && image_misfit_save(name, &(ImageMisfit){room, *err}, &unsaved) < 0)
        log_error(&unsaved);
    if (r == 0)
        image_misfit_forget(name);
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

static int sweep(const Attempt *attempt, Error *err)
{
    const char *directory = attempt->snapshotter_directory;
    return file_is_directory(directory) ? workspace_sweep(&attempt->store, directory, err) : 0;
}

static int attempt_begin(Attempt *attempt, const char *socket_path, Error *err)
{
    GrpcClient **client = &attempt->store.client;
    int64_t deadline_ms = attempt->store.deadline_ms;
    if (grpc_connect(socket_path, clock_within(CONNECT_TIMEOUT_MS, deadline_ms), client, err) < 0) {
        if (err->code == -EACCES)
            return error_fix(err, "run gpuboot as root");
        err->code = -ECONNREFUSED;
        return error_fix(err, "start containerd; 'journalctl -u containerd' says why it stopped");
    }
    if (cri_image_status(*client, attempt->pull->name, deadline_ms, &attempt->pull->image, err) <
            0 ||
        cri_snapshotter_directory(*client, deadline_ms, &attempt->snapshotter_directory, err) < 0)
        return error_code(err);
    Error failure = {0};
    if (sweep(attempt, &failure) < 0)
        log_warning("%s; %s", failure.message, error_remedy(&failure));
    return 0;
}

int pull_once(Unpacker *unpacker, const PullOptions *options, Pull *pull, int64_t deadline_ms,
              Error *err)
{
    AUTO(attempt_clear) Attempt attempt = {unpacker, pull, .store.deadline_ms = deadline_ms};
    pull->meter.total_bytes = 0;
    pull->meter.done_bytes = 0;
    /* `init` and the background puller can both want an image. If /run is full, both pull it. */
    AUTO_CLOSE int lock = options->in_boot ? image_misfit_lock(pull->name, deadline_ms, err) : -1;
    if (lock == -ETIMEDOUT)
        return lock;
    if (attempt_begin(&attempt, options->socket_path, err) < 0)
        return error_code(err);
    if (pull->image.present && !options->refresh)
        return pin_present(&attempt, err);

    pull_settings_read(options->socket_path, options->config, &attempt.settings);
    if (options->hosts_directory)
        text_replace(&attempt.settings.hosts_directories, options->hosts_directory);
    return options->in_boot ? pull_unless_misfit(&attempt, err) : pull_either_way(&attempt, err);
}

static bool is_pinned_by_containerd(const PullSettings *settings, const char *name)
{
    for (size_t i = 0; i < settings->pinned_images.count; i++) {
        AUTO_FREE char *pinned = NULL;
        Error ignored = {0};
        if (image_ref_normalize(settings->pinned_images.items[i], &pinned, &ignored) == 0 &&
            text_equal(pinned, name))
            return true;
    }
    return false;
}

int pull_for_pod(Unpacker *unpacker, const char *socket_path, const PodLogin *login, Pull *pull,
                 Error *err)
{
    AUTO(attempt_clear) Attempt attempt = {unpacker, pull, .store.deadline_ms = NO_DEADLINE};
    if (attempt_begin(&attempt, socket_path, err) < 0)
        return error_code(err);
    pull_settings_read_for_pod(socket_path, login, &attempt.settings);
    if (is_pinned_by_containerd(&attempt.settings, pull->name))
        return error_set(err, PULL_USE_CRI, "containerd pins it");
    return pull_natively(&attempt, err);
}

int pull_sweep(const char *socket_path, Error *err)
{
    AUTO(attempt_clear) Attempt attempt = {.store.deadline_ms = NO_DEADLINE};
    if (grpc_connect(socket_path, clock_now_ms(), &attempt.store.client, err) < 0 ||
        cri_snapshotter_directory(attempt.store.client, clock_now_ms() + CONNECT_TIMEOUT_MS,
                                  &attempt.snapshotter_directory, err) < 0)
        return error_code(err);
    return sweep(&attempt, err);
}

int pull_undo(const char *socket_path, const char *name, Error *err)
{
    int64_t deadline_ms = clock_now_ms() + UNDO_TIMEOUT_MS;
    AUTO_GRPC GrpcClient *client = NULL;
    AUTO_CRI_IMAGE CriImage image = {0};
    if (grpc_connect(socket_path, clock_now_ms(), &client, err) < 0 ||
        cri_image_status(client, name, deadline_ms, &image, err) < 0)
        return error_code(err);
    int r = image.present ? cri_image_is_used(client, &image, deadline_ms, err) : 1;
    if (r != 0)
        return r < 0 ? r : 0;
    return cri_remove_image(client, image.id, deadline_ms, err) < 0 ? error_code(err) : 1;
}

void pull_log_success(const Pull *pull, int64_t start_ms)
{
    double seconds = (double)(clock_now_ms() - start_ms + 1) / SECOND_MS;
    int64_t bytes = pull->meter.total_bytes;
    AUTO_FREE char *size = progress_size_text(bytes);
    AUTO_FREE char *rate = progress_size_text((int64_t)((double)bytes / seconds));
    if (bytes >= RATE_WORTHY_SIZE)
        log_info("%s is present after %.1f s: %s at %s/s", pull->name, seconds, size, rate);
    else
        log_info("%s is present after %.1f s", pull->name, seconds);
}
