#include "offer/slice_writer.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/codec.h"
#include "base/file.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/thread.h"
#include "net/http.h"
#include "offer/dra_devices.h"

#define SLICES "apis/resource.k8s.io/v1/resourceslices"
/* A slice that has stood this long is in no fight with another writer. */
#define CALM_MS (5 * SECOND_MS)
/* The first ones may only have crossed a deletion, of which the watch is about to tell. */
#define QUIET_FAILURES 3

/* Belongs to the writer's thread. */
typedef struct Session {
    KubeClient *client;
    char *node_name;
    char *name; /* the slice's */
    SliceWish wish;
    int64_t watched_to; /* the version that the watch has reached; 0 before the list */
    cJSON *slice;       /* NULL while there is none */
    int64_t slice_version;
    cJSON *others;  /* the names of this driver's other slices for the node, as keys */
    cJSON *written; /* the spec that the cluster has made of the wish, once it has been written */
    int64_t written_ms;
    int64_t generation;
    bool is_wanted_absent; /* the cluster can take none of the wish's devices */
    SliceProgress progress;
    Backoff watching;
    Backoff writing;
} Session;

struct SliceWriter {
    int wake_fd;
    int change_fd;
    pthread_mutex_t lock; /* of the rest */
    SliceWish wish;
    SliceProgress progress;
    char *node_name;
    KubeClient *offered_client; /* NULL once the thread has taken it over */
    KubeClient *newest_client;
};

static bool wish_equal(const SliceWish *a, const SliceWish *b)
{
    return json_equal(a->devices, b->devices) && a->must_share == b->must_share &&
           text_equal(a->node_uid, b->node_uid);
}

static void wish_replace(SliceWish *wish, const SliceWish *next)
{
    cJSON_Delete(wish->devices);
    free(wish->node_uid);
    *wish = (SliceWish){cJSON_Duplicate(next->devices, true), next->must_share,
                        xstrdup(next->node_uid)};
}

static void take_orders(SliceWriter *writer, Session *session)
{
    eventfd_t count = 0;
    HOLD(&writer->lock);
    (void)eventfd_read(writer->wake_fd, &count);
    if (writer->offered_client) {
        kube_client_free(&session->client);
        session->client = TAKE(writer->offered_client);
        text_replace(&session->node_name, writer->node_name);
        free(session->name);
        session->name = xasprintf("%.240s-gpuboot", writer->node_name);
        session->watched_to = 0;
        session->progress.as_wished = false;
        backoff_reset(&session->watching);
    }
    if (wish_equal(&session->wish, &writer->wish))
        return;
    if (!json_equal(session->wish.devices, writer->wish.devices) ||
        session->wish.must_share != writer->wish.must_share) {
        cJSON_Delete(TAKE(session->written));
        session->is_wanted_absent = false;
    }
    wish_replace(&session->wish, &writer->wish);
    session->progress.as_wished = false;
    session->progress.has_rival &= session->wish.devices != NULL;
    backoff_reset(&session->writing);
}

static void note_failure(Session *session, Backoff *backoff, int quiet_ones, const Error *err)
{
    backoff->retry.asked_pause_ms = err->code == -EAGAIN ? kube_asked_pause_ms(session->client) : 0;
    backoff_slow_down(backoff);
    if (backoff->retry.attempts <= quiet_ones)
        return;
    if (session->progress.obstacle.code != err->code)
        log_error(err);
    session->progress.obstacle = *err;
}

/* The watch can lag behind the answer to a write. */
static void note_slice(Session *session, const cJSON *slice, bool exists)
{
    int64_t generation = json_int(slice, "spec.pool.generation", 0);
    const char *name = json_string(slice, "metadata.name");
    if (!text_equal(name, session->name)) {
        cJSON_DeleteItemFromObjectCaseSensitive(session->others, name);
        if (exists && name)
            cJSON_AddTrueToObject(session->others, name);
    } else if (kube_version_of(slice) >= session->slice_version) {
        cJSON_Delete(session->slice);
        session->slice = exists ? cJSON_Duplicate(slice, true) : NULL;
        session->slice_version = kube_version_of(slice);
        session->generation = generation > session->generation ? generation : session->generation;
    }
}

static cJSON *make_slice(const Session *session)
{
    cJSON *slice = cJSON_CreateObject();
    cJSON *metadata = json_ensure_object(slice, "metadata"),
          *spec = json_ensure_object(slice, "spec");
    if (session->slice)
        json_merge(metadata, json_member(session->slice, "metadata"));
    json_set_string(metadata, "name", session->name);
    if (session->wish.node_uid) {
        json_set(metadata, "ownerReferences", cJSON_CreateArray());
        cJSON *owner = json_append_object(metadata, "ownerReferences");
        json_set_string(owner, "apiVersion", "v1");
        json_set_string(owner, "kind", "Node");
        json_set_string(owner, "name", session->node_name);
        json_set_string(owner, "uid", session->wish.node_uid);
        cJSON_AddTrueToObject(owner, "controller");
    }
    json_set_string(spec, "driver", DRA_DRIVER);
    json_set_string(spec, "nodeName", session->node_name);
    json_set(spec, "devices", cJSON_Duplicate(session->wish.devices, true));
    /* As NVIDIA's driver names it, so that one which takes over counts the claims from before. */
    cJSON *pool = json_ensure_object(spec, "pool");
    json_set_string(pool, "name", session->node_name);
    json_set_int(pool, "generation", session->generation + 1);
    json_set_int(pool, "resourceSliceCount", 1);
    return slice;
}

static int send_slice(Session *session, const cJSON *slice, const char *options, cJSON **ret,
                      Error *err)
{
    AUTO_FREE char *path = xasprintf(SLICES "%s%s%s", session->slice ? "/" : "",
                                     session->slice ? session->name : "", options);
    return kube_request(session->client,
                        !slice           ? "DELETE"
                        : session->slice ? "PUT"
                                         : "POST",
                        path, slice, ret, err);
}

/* The kubelet clears away an earlier driver's slices only if none takes its name in 30 seconds. */
static int delete_leftovers(Session *session, Error *err)
{
    while (session->others->child) {
        AUTO_FREE char *path = xasprintf(SLICES "/%s", session->others->child->string);
        if (kube_request(session->client, "DELETE", path, NULL, NULL, err) < 0)
            return error_code(err);
        cJSON_DeleteItemFromArray(session->others, 0);
    }
    return 0;
}

/* The API server drops in silence what its feature gates rule out. A trial shows what it keeps. */
static int write_slice(Session *session, Error *err)
{
    AUTO_JSON cJSON *slice =
        session->wish.devices && !session->is_wanted_absent ? make_slice(session) : NULL;
    AUTO_JSON cJSON *trial = NULL;
    AUTO_JSON cJSON *stored = NULL;
    cJSON *devices = json_at(slice, "spec.devices");
    if (slice && session->wish.node_uid && delete_leftovers(session, err) < 0)
        return error_code(err);
    if (dra_devices_use_gates(devices)) {
        if (send_slice(session, slice, "?dryRun=All", &trial, err) < 0)
            return error_code(err);
        const cJSON *kept = json_at(trial, "spec.devices");
        session->progress.lacks_shares =
            dra_devices_are_shared(devices) && !dra_devices_are_shared(kept);
        dra_devices_fit(devices, kept, session->wish.must_share);
    } else if (slice) {
        session->progress.lacks_shares = false;
    }
    session->is_wanted_absent = cJSON_GetArraySize(devices) == 0;
    if (session->is_wanted_absent) {
        if (session->slice && send_slice(session, NULL, "", NULL, err) < 0)
            return error_code(err);
        cJSON_Delete(TAKE(session->slice));
        session->slice_version++;
        return 0;
    }
    if (send_slice(session, slice, "", &stored, err) < 0)
        return error_code(err);
    note_slice(session, stored, true);
    cJSON_Delete(session->written);
    session->written = cJSON_DetachItemFromObjectCaseSensitive(stored, "spec");
    return 0;
}

/* Returns whether the slice is as wished. */
static bool update_slice(Session *session, int64_t *wake_ms)
{
    bool is_wanted =
        session->wish.devices && !session->is_wanted_absent && !session->progress.has_rival;
    Error err = {0};
    if (is_wanted
            ? session->written && json_equal(json_member(session->slice, "spec"), session->written)
            : !session->slice)
        return true;
    if (session->written_ms && clock_now_ms() > session->written_ms + CALM_MS)
        backoff_reset(&session->writing);
    session->is_wanted_absent = !is_wanted;
    if ((!session->slice && !session->wish.node_uid) || !backoff_allows(&session->writing, wake_ms))
        return false;
    session->written_ms = 0;
    if (write_slice(session, &err) < 0) {
        (void)error_wrap(&err, "write the node's ResourceSlice");
        note_failure(session, &session->writing, QUIET_FAILURES, &err);
        clock_wake_by(wake_ms, session->writing.next_ms);
        return false;
    }
    /* Also after a success, so that a fight with another writer stays slow. */
    backoff_slow_down(&session->writing);
    session->written_ms = clock_now_ms();
    return true;
}

static int list_slices(Session *session, const char *selection, Error *err)
{
    AUTO_JSON cJSON *list = NULL;
    if (kube_request(session->client, "GET", selection, NULL, &list, err) < 0)
        return err->code == -ENOENT ? error_fix(err, "DRA needs Kubernetes 1.34 or later; upgrade, "
                                                     "or leave gpu.devicePlugin out")
                                    : error_code(err);
    const cJSON *slices = json_member(list, "items"), *slice = NULL;
    cJSON_Delete(TAKE(session->slice));
    session->slice_version = 0;
    cJSON_Delete(session->others);
    session->others = cJSON_CreateObject();
    cJSON_ArrayForEach (slice, slices)
        note_slice(session, slice, true);
    session->watched_to = kube_version_of(list);
    return 0;
}

static int watch_slices(SliceWriter *writer, Session *session, const char *selection,
                        int64_t wake_ms, Error *err)
{
    AUTO_FREE char *query = xasprintf("%s&allowWatchBookmarks=true&resourceVersion=%lld", selection,
                                      (long long)session->watched_to);
    AUTO_JSON cJSON *change = NULL;
    int r = kube_watch(session->client, query, writer->wake_fd, wake_ms, &change, err);
    const char *type = json_string(change, "type");
    const cJSON *object = json_member(change, "object");
    /* An error in the stream says that the version is too old, and has none of its own. */
    if (r > 0)
        session->watched_to = kube_version_of(object);
    if (r > 0 && session->watched_to > 0 && !text_equal(type, "BOOKMARK"))
        note_slice(session, object, !text_equal(type, "DELETED"));
    /* One that is made while gpuboot is the kubelet's driver is no leftover. */
    if (text_equal(type, "ADDED") && session->wish.devices && session->wish.node_uid &&
        !text_equal(json_string(object, "metadata.name"), session->name))
        session->progress.has_rival = true;
    if (r > 0 && session->watched_to > 0)
        backoff_reset(&session->watching);
    return r;
}

static void wait_for_news(SliceWriter *writer, Session *session, int64_t wake_ms)
{
    Error err = {0};
    if (!session->client || !backoff_allows(&session->watching, &wake_ms)) {
        (void)poll(&(struct pollfd){writer->wake_fd, .events = POLLIN}, 1, clock_left_ms(wake_ms));
        return;
    }
    AUTO_FREE char *node = url_encode(session->node_name, NULL);
    AUTO_FREE char *selection =
        xasprintf(SLICES "?fieldSelector=spec.nodeName%%3D%s,spec.driver%%3D" DRA_DRIVER, node);
    int r = session->watched_to ? watch_slices(writer, session, selection, wake_ms, &err)
                                : list_slices(session, selection, &err);
    if (r == -EPIPE) {
        backoff_slow_down(&session->watching);
    } else if (r < 0) {
        session->watched_to = 0;
        (void)error_wrap(&err, "watch the node's ResourceSlice");
        note_failure(session, &session->watching, 0, &err);
    }
}

static void note_progress(SliceWriter *writer, Session *session)
{
    HOLD(&writer->lock);
    SliceProgress last = writer->progress, *next = &writer->progress;
    if (session->progress.as_wished && session->watched_to)
        session->progress.obstacle.code = 0;
    *next = session->progress;
    next->as_wished &= wish_equal(&session->wish, &writer->wish);
    next->is_published = session->slice != NULL;
    if (last.as_wished != next->as_wished || last.is_published != next->is_published ||
        last.has_rival != next->has_rival || last.lacks_shares != next->lacks_shares ||
        last.obstacle.code != next->obstacle.code)
        (void)eventfd_write(writer->change_fd, 1);
}

static void *run(void *data)
{
    Session session = {0};
    backoff_reset(&session.writing);
    for (;;) {
        int64_t wake_ms = NO_DEADLINE;
        take_orders(data, &session);
        /* While the API server is away, the slice is taken to stand as it was last seen. */
        if (session.watched_to)
            session.progress.as_wished = update_slice(&session, &wake_ms);
        note_progress(data, &session);
        wait_for_news(data, &session, wake_ms);
    }
    return NULL;
}

int slice_writer_start(int change_fd, SliceWriter **ret, Error *err)
{
    int wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (wake_fd < 0)
        return error_errno(err, -errno, "make an event descriptor");
    *ret = xmalloc(sizeof(**ret));
    **ret = (SliceWriter){wake_fd, change_fd, .lock = PTHREAD_MUTEX_INITIALIZER};
    (void)thread_start("slice-writer", run, *ret);
    return 0;
}

SliceProgress slice_writer_wish(SliceWriter *writer, const KubeTarget *target,
                                const SliceWish *wish)
{
    HOLD(&writer->lock);
    bool has_moved = !writer->newest_client || !kube_client_is_for(writer->newest_client, target);
    if (has_moved) {
        kube_client_free(&writer->offered_client);
        writer->offered_client = writer->newest_client = kube_client_new(target);
        text_replace(&writer->node_name, target->node_name);
    }
    if (has_moved || !wish_equal(&writer->wish, wish)) {
        wish_replace(&writer->wish, wish);
        writer->progress.as_wished = false;
        (void)eventfd_write(writer->wake_fd, 1);
    }
    return writer->progress;
}
