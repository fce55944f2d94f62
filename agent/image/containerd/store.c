#include "image/containerd/store.h"

#include "base/clock.h"
#include "image/containerd/runtime_call.h"
#include "image/containerd/store_api.pb-c.h"
#include "image/use_cri.h"

#define SNAPSHOTTER "overlayfs"
#define EXPIRY_LABEL "containerd.io/gc.expire"
#define TARGET_LABEL "containerd.io/snapshot.ref"
#define MANAGED_LABEL "io.cri-containerd.image"
#define PINNED_LABEL "io.cri-containerd.pinned"
#define UNPINNED_LABEL "io.gpuboot.unpinned"
#define LEASE_LIFE_S (24 * 3600)
/* A lease that is older belongs to a pull that has died, or to none that a node's start needs. */
#define RECENT_LEASE_S 300
#define ACTION_COMMIT 2
/* Each change waits for a sync, on a disk that the pull keeps busy. */
#define CALL_TIMEOUT_MS (2 * MINUTE_MS)

#define LABEL(name, text)                                                                          \
    (&(Store__Label){PROTOBUF_C_MESSAGE_INIT(&store__label__descriptor), (char *)(name),           \
                     (char *)(text)})

static int call(const Store *store, const char *method, const ProtobufCMessage *request,
                const ProtobufCMessageDescriptor *reply_type, void *ret_reply, Error *err)
{
    AUTO_FREE char *full_method = xasprintf("/containerd.services.%s", method);
    const char *metadata[] = {"containerd-namespace", "k8s.io",
                              store->lease ? "containerd-lease" : NULL, store->lease, NULL};
    GrpcCall grpc = {full_method, metadata, request, reply_type, store->deadline_ms};
    int r = runtime_call(store->client, grpc, CALL_TIMEOUT_MS, ret_reply, err);
    if (r == 0)
        return 0;
    /* To a caller, -ENOENT would say that the registry lacks the image. */
    if (r == -ENOENT)
        err->code = -ESRCH;
    if (!strstr(err->message, "no space left"))
        return error_code(err);
    err->code = -ENOSPC;
    return error_fix(err, SPACE_FIX);
}

static bool has_label(Store__Label *const *labels, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(labels[i]->key, key))
            return true;
    }
    return false;
}

int store_create_lease(const Store *store, Error *err)
{
    char expiry[CLOCK_TEXT_SIZE];
    clock_format_utc(time(NULL) + LEASE_LIFE_S, expiry);
    Store__Lease request = STORE__LEASE__INIT;
    request.id = (char *)store->lease;
    request.n_labels = 1;
    request.labels = (Store__Label *[]){LABEL(EXPIRY_LABEL, expiry)};
    return call(store, "leases.v1.Leases/Create", &request.base, NULL, NULL, err);
}

int store_delete_lease(const Store *store, const char *lease, bool collect, Error *err)
{
    Store__LeaseRemoval request = STORE__LEASE_REMOVAL__INIT;
    request.id = (char *)lease;
    request.wait = collect;
    int r = call(store, "leases.v1.Leases/Delete", &request.base, NULL, NULL, err);
    return r == -ESRCH ? 0 : r;
}

/* A pull holds a lease that expires, as does the making of a container. A pod's own does not. */
int store_others_are_pulling(const Store *store, Error *err)
{
    Store__FieldMask no_filters = STORE__FIELD_MASK__INIT;
    AUTO_MESSAGE Store__Leases *leases = NULL;
    if (call(store, "leases.v1.Leases/List", &no_filters.base, &store__leases__descriptor, &leases,
             err) < 0)
        return error_code(err);
    for (size_t i = 0; i < leases->n_items; i++) {
        const Store__Lease *lease = leases->items[i];
        if (!text_after(lease->id, STORE_LEASE_PREFIX) && lease->created &&
            lease->created->seconds > time(NULL) - RECENT_LEASE_S &&
            has_label(lease->labels, lease->n_labels, EXPIRY_LABEL))
            return 1;
    }
    return 0;
}

static int hold(const Store *store, const char *type, const char *id, Error *err)
{
    Store__Resource resource = STORE__RESOURCE__INIT;
    Store__LeaseAddition request = STORE__LEASE_ADDITION__INIT;
    resource.id = (char *)id;
    resource.type = (char *)type;
    request.id = (char *)store->lease;
    request.resource = &resource;
    return call(store, "leases.v1.Leases/AddResource", &request.base, NULL, NULL, err);
}

static Store__Snapshot snapshot_named(const char *key)
{
    Store__Snapshot snapshot = STORE__SNAPSHOT__INIT;
    snapshot.snapshotter = SNAPSHOTTER;
    snapshot.key = (char *)key;
    return snapshot;
}

int store_has_snapshot(const Store *store, const char *chain_id, Error *err)
{
    Store__Snapshot request = snapshot_named(chain_id);
    int r = call(store, "snapshots.v1.Snapshots/Stat", &request.base, NULL, NULL, err);
    return r == 0 ? 1 : r == -ESRCH ? 0 : r;
}

int store_hold_snapshot(const Store *store, const char *chain_id, Error *err)
{
    int r = store_has_snapshot(store, chain_id, err);
    if (r <= 0)
        return r;
    /* It may have been collected just before the lease took hold. */
    if (hold(store, "snapshots/" SNAPSHOTTER, chain_id, err) < 0)
        return error_code(err);
    return store_has_snapshot(store, chain_id, err);
}

static char *active_key(const Store *store, const char *chain_id)
{
    return xasprintf("%s %s", store->lease, chain_id);
}

static const char *mount_option(const Store__Mount *mount, const char *prefix)
{
    for (size_t i = 0; i < mount->n_options; i++) {
        if (text_after(mount->options[i], prefix))
            return text_after(mount->options[i], prefix);
    }
    return NULL;
}

int store_prepare_snapshot(const Store *store, const char *chain_id, const char *parent_id,
                           StringList *ret_folders, Error *err)
{
    AUTO_FREE char *key = active_key(store, chain_id);
    Store__Snapshot request = snapshot_named(key);
    request.parent = (char *)(parent_id ? parent_id : "");
    request.n_labels = 1;
    request.labels = (Store__Label *[]){LABEL(TARGET_LABEL, chain_id)};
    AUTO_MESSAGE Store__Mounts *mounts = NULL;
    int r = call(store, "snapshots.v1.Snapshots/Prepare", &request.base, &store__mounts__descriptor,
                 &mounts, err);
    if (r < 0)
        return r == -EEXIST ? hold(store, "snapshots/" SNAPSHOTTER, chain_id, err) : r;

    const Store__Mount *mount = mounts->n_items == 1 ? mounts->items[0] : NULL;
    if (mount && !parent_id && text_equal(mount->type, "bind")) {
        list_add(ret_folders, mount->source);
        return 1;
    }
    const char *upper = mount ? mount_option(mount, "upperdir=") : NULL;
    const char *lower = mount ? mount_option(mount, "lowerdir=") : NULL;
    if (!upper || !lower || mount_option(mount, "userxattr"))
        return error_set(err, PULL_USE_CRI,
                         "containerd's snapshots are not plain overlayfs layers");
    list_add(ret_folders, upper);
    list_split(ret_folders, lower, ":");
    return 1;
}

int store_commit_snapshot(const Store *store, const char *chain_id, Error *err)
{
    AUTO_FREE char *key = active_key(store, chain_id);
    Store__SnapshotCommit request = STORE__SNAPSHOT_COMMIT__INIT;
    request.snapshotter = SNAPSHOTTER;
    request.name = (char *)chain_id;
    request.key = key;
    request.n_labels = 1;
    request.labels = (Store__Label *[]){LABEL(TARGET_LABEL, chain_id)};
    int r = call(store, "snapshots.v1.Snapshots/Commit", &request.base, NULL, NULL, err);
    if (r != -EEXIST)
        return r;

    Store__Snapshot loser = snapshot_named(key);
    if (hold(store, "snapshots/" SNAPSHOTTER, chain_id, err) < 0)
        return error_code(err);
    return call(store, "snapshots.v1.Snapshots/Remove", &loser.base, NULL, NULL, err);
}

/* The label is the reference that keeps what the document names from garbage collection. */
static int write_document(const Store *store, const ImageRef *ref, const Document *document,
                          const char *key, const char *value, Error *err)
{
    AUTO_FREE char *upload = xasprintf("%s-%s", store->lease, document->digest);
    AUTO_FREE char *source = xasprintf("containerd.io/distribution.source.%.*s",
                                       (int)strcspn(ref->host, ":"), ref->host);
    Store__ContentWrite request = STORE__CONTENT_WRITE__INIT;
    request.action = ACTION_COMMIT;
    request.ref = upload;
    request.total = (int64_t)document->content.size;
    request.expected = document->digest;
    request.data = (ProtobufCBinaryData){document->content.size, (uint8_t *)document->content.data};
    request.n_labels = 2;
    request.labels = (Store__Label *[]){LABEL(key, value), LABEL(source, ref->repository)};
    int r = call(store, "content.v1.Content/Write", &request.base, NULL, NULL, err);
    if (r != -EEXIST)
        return r;

    AUTO_FREE char *path = xasprintf("labels.%s", key);
    Store__Content content = STORE__CONTENT__INIT;
    Store__FieldMask mask = STORE__FIELD_MASK__INIT;
    Store__ContentUpdate update = STORE__CONTENT_UPDATE__INIT;
    content.digest = document->digest;
    content.n_labels = mask.n_paths = 1;
    content.labels = request.labels;
    mask.paths = &path;
    update.content = &content;
    update.mask = &mask;
    if (hold(store, "content", document->digest, err) < 0)
        return error_code(err);
    return call(store, "content.v1.Content/Update", &update.base, NULL, NULL, err);
}

int store_write_documents(const Store *store, const ImageRef *ref, const Image *image, Error *err)
{
    if (write_document(store, ref, &image->config, "containerd.io/gc.ref.snapshot." SNAPSHOTTER,
                       image->layers[image->layer_count - 1].chain_id, err) < 0 ||
        write_document(store, ref, &image->manifest, "containerd.io/gc.ref.content.config",
                       image->config.digest, err) < 0)
        return error_code(err);
    if (!image->index.digest)
        return 0;
    return write_document(store, ref, &image->index, "containerd.io/gc.ref.content.m.0",
                          image->manifest.digest, err);
}

/* A label that the paths name and the record lacks is removed. */
static int update_record(const Store *store, Store__Image *record, char **paths, size_t count,
                         Error *err)
{
    Store__FieldMask mask = STORE__FIELD_MASK__INIT;
    Store__ImageChange request = STORE__IMAGE_CHANGE__INIT;
    mask.n_paths = count;
    mask.paths = paths;
    request.image = record;
    request.mask = &mask;
    return call(store, "images.v1.Images/Update", &request.base, NULL, NULL, err);
}

static int write_record(const Store *store, const char *name, const Document *target, bool pinned,
                        Error *err)
{
    Store__Descriptor descriptor = STORE__DESCRIPTOR__INIT;
    Store__Image record = STORE__IMAGE__INIT;
    Store__ImageChange request = STORE__IMAGE_CHANGE__INIT;
    descriptor.media_type = target->media_type;
    descriptor.digest = target->digest;
    descriptor.size = (int64_t)target->content.size;
    record.name = (char *)name;
    record.target = &descriptor;
    record.n_labels = pinned ? 2 : 1;
    record.labels =
        (Store__Label *[]){LABEL(MANAGED_LABEL, "managed"), LABEL(PINNED_LABEL, "pinned")};
    request.image = &record;
    int r = call(store, "images.v1.Images/Create", &request.base, NULL, NULL, err);
    char *paths[] = {"target", "labels." MANAGED_LABEL, "labels." PINNED_LABEL};
    return r == -EEXIST ? update_record(store, &record, paths, 1 + record.n_labels, err) : r;
}

/* Only the given name is pinned, so that an image is let go when its tag moves on. */
int store_name_image(const Store *store, const ImageRef *ref, const Image *image, bool pin,
                     Error *err)
{
    const Document *target = image_target(image);
    AUTO_FREE char *name = image_ref_format(ref);
    AUTO_FREE char *by_digest = xasprintf("%s/%s@%s", ref->host, ref->repository, target->digest);
    if (write_record(store, image->config.digest, target, false, err) < 0 ||
        (ref->tag && write_record(store, by_digest, target, false, err) < 0))
        return error_code(err);
    return write_record(store, name, target, pin, err);
}

static int set_pin(const Store *store, const char *name, Store__Label *label, Error *err)
{
    /* containerd crashes on a record without a target, even one that the mask leaves alone. */
    Store__Descriptor unchanged = STORE__DESCRIPTOR__INIT;
    Store__Image record = STORE__IMAGE__INIT;
    char *paths[] = {"labels." PINNED_LABEL, "labels." UNPINNED_LABEL};
    record.target = &unchanged;
    record.name = (char *)name;
    record.n_labels = 1;
    record.labels = &label;
    return update_record(store, &record, paths, ARRAY_SIZE(paths), err);
}

int store_pin(const Store *store, const char *name, Error *err)
{
    int r = set_pin(store, name, LABEL(PINNED_LABEL, "pinned"), err);
    return r < 0 ? error_wrap(err, "pin %s", name) : 0;
}

int store_unpin(const Store *store, const char *name, Error *err)
{
    int r = set_pin(store, name, LABEL(UNPINNED_LABEL, "after-first-use"), err);
    return r < 0 ? error_wrap(err, "unpin %s", name) : 0;
}

int store_was_unpinned(const Store *store, const char *name, Error *err)
{
    Store__Image request = STORE__IMAGE__INIT;
    AUTO_MESSAGE Store__ImageChange *reply = NULL;
    request.name = (char *)name;
    if (call(store, "images.v1.Images/Get", &request.base, &store__image_change__descriptor, &reply,
             err) < 0)
        return error_code(err);
    return reply->image && has_label(reply->image->labels, reply->image->n_labels, UNPINNED_LABEL);
}
