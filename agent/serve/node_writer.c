#include "serve/node_writer.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/thread.h"
#include "kube/client.h"
#include "kube/objects.h"

#define PROGRESS_INTERVAL_MS (5 * SECOND_MS)
#define EVENT_QUEUE_LIMIT 32

/* Belongs to the writer's thread. */
typedef struct Session {
    KubeClient *client;
    NodeWish wish;
    cJSON *node;       /* NULL while there is none */
    cJSON *labels;     /* those last put on this Node */
    cJSON *events;     /* not recorded yet */
    StringList warned; /* the wish's warnings that have been queued */
    bool as_wished;
    Error watch_error;
    Error patch_error;
    Backoff watching;
    Backoff patching;
    Backoff recording;
    int64_t last_patch_ms;
} Session;

struct NodeWriter {
    int wake_fd;
    int progress_fd;
    pthread_mutex_t lock; /* of the rest */
    NodeWish wish;
    NodeProgress progress;
    KubeClient *offered_client; /* NULL once the thread has taken it over */
    KubeClient *newest_client;
};

/* Keeps an error, and logs it unless it only repeats the last one. */
static void note_error(Error *kept, const Error *err)
{
    if (kept->code != err->code)
        log_error(err);
    *kept = *err;
}

static void set_node(Session *session, cJSON *node)
{
    if (!text_equal(json_string(node, "metadata.uid"), json_string(session->node, "metadata.uid")))
        cJSON_Delete(TAKE(session->labels));
    cJSON_Delete(session->node);
    session->node = node;
}

static void take_orders(NodeWriter *writer, Session *session)
{
    eventfd_t count = 0;

    (void)eventfd_read(writer->wake_fd, &count);
    pthread_mutex_lock(&writer->lock);
    if (writer->offered_client) {
        kube_client_free(&session->client);
        session->client = TAKE(writer->offered_client);
        set_node(session, NULL);
        backoff_reset(&session->watching);
    }
    if (!node_wish_equal(&session->wish, &writer->wish)) {
        node_wish_clear(&session->wish);
        session->wish = node_wish_copy(&writer->wish);
        if (session->patch_error.code == 0)
            backoff_reset(&session->patching);
    }
    pthread_mutex_unlock(&writer->lock);
}

static void queue_event(Session *session, const char *key, bool warning, const char *reason,
                        const char *message)
{
    const char *node_name = json_string(session->node, "metadata.name");

    if (cJSON_GetArraySize(session->events) >= EVENT_QUEUE_LIMIT)
        cJSON_DeleteItemFromArray(session->events, 0);
    cJSON_AddItemToArray(session->events,
                         node_event_make(node_name, key, warning, reason, message, time(NULL)));
}

static void queue_warnings(Session *session)
{
    const cJSON *warning;

    cJSON_ArrayForEach (warning, session->wish.warnings) {
        AUTO_FREE char *text =
            xasprintf("%s; %s", json_string(warning, "message"), json_string(warning, "fix"));
        if (list_contains(&session->warned, text))
            continue;
        AUTO_FREE char *boot_id = file_read_text("/proc/sys/kernel/random/boot_id");
        queue_event(session, boot_id ? boot_id : "", true, json_string(warning, "code"), text);
        list_add(&session->warned, text);
    }
}

static void record_events(Session *session, int64_t *wake_ms)
{
    while (session->events->child && backoff_allows(&session->recording, wake_ms)) {
        Error err = {0};
        int r = kube_create_event(session->client, session->events->child, &err);

        if (r < 0 && r != -EEXIST && r != -EINVAL && r != -EPERM) {
            backoff_slow_down(&session->recording);
            continue;
        }
        if (r < 0 && r != -EEXIST)
            log_warning("an event was not recorded: %s", err.message);
        cJSON_DeleteItemFromArray(session->events, 0);
        backoff_reset(&session->recording);
    }
}

static bool send_patch(Session *session, const cJSON *patch, NodeChange change)
{
    const NodeWish *wish = &session->wish;
    cJSON *node = NULL;
    Error err = {0};

    /* Also after a success, so that a fight with another writer stays slow. */
    backoff_slow_down(&session->patching);
    int r = kube_patch_node(session->client, patch, &node, &err);
    if (r == -ENOENT)
        set_node(session, NULL);
    else if (r < 0)
        note_error(&session->patch_error, &err);
    if (r < 0)
        return false;

    set_node(session, node);
    session->last_patch_ms = clock_now_ms();
    if (change == NODE_TRANSITIONED) {
        const char *version = json_string(node, "metadata.resourceVersion");
        log_info("%s: %s: %s", GPU_CONDITION, wish->reason, wish->message);
        queue_event(session, version ? version : "", wish->readiness == READINESS_FAILED,
                    wish->reason, wish->message);
    }
    return true;
}

/* Returns whether the Node is as wished. */
static bool update_node(Session *session, int64_t *wake_ms)
{
    const Backoff progress = {.next_ms = session->last_patch_ms + PROGRESS_INTERVAL_MS};
    NodeWish wish = session->wish;
    AUTO_JSON cJSON *patch = NULL;

    /* Labels are set once, not defended: a person or GPU Feature Discovery may know better. */
    if (cJSON_Compare(wish.labels, session->labels, true))
        wish.labels = NULL;

    NodeChange change = node_patch_make(session->node, &wish, time(NULL), &patch);
    if (change == NODE_PROGRESSED && !backoff_allows(&progress, wake_ms))
        return false;
    if (change != NODE_UNCHANGED &&
        !(backoff_allows(&session->patching, wake_ms) && send_patch(session, patch, change))) {
        *wake_ms = session->patching.next_ms;
        return false;
    }
    if (wish.labels) {
        cJSON_Delete(session->labels);
        session->labels = cJSON_Duplicate(wish.labels, true);
    }
    session->patch_error.code = 0;
    return true;
}

static void wait_for_news(NodeWriter *writer, Session *session, int64_t wake_ms)
{
    struct pollfd wake = {.fd = writer->wake_fd, .events = POLLIN};
    AUTO_JSON cJSON *node = NULL;
    Error err = {0};

    if (!session->client || !backoff_allows(&session->watching, &wake_ms)) {
        (void)poll(&wake, 1, clock_left_ms(wake_ms));
        return;
    }
    int r = kube_watch_node(session->client, writer->wake_fd, wake_ms, &node, &err);
    if (r < 0) {
        if (r != -EPIPE)
            note_error(&session->watch_error, &err);
        session->watching.retry.asked_pause_ms =
            r == -EAGAIN ? kube_asked_pause_ms(session->client) : 0;
        backoff_slow_down(&session->watching);
        return;
    }
    if (kube_is_watching(session->client))
        session->watch_error.code = 0;
    if (r == 0)
        return;
    backoff_reset(&session->watching);
    /* The watch can lag behind the answer to a patch. */
    if (!node || kube_version_of(node) >= kube_version_of(session->node))
        set_node(session, TAKE(node));
}

static void note_progress(NodeWriter *writer, const Session *session)
{
    HOLD(&writer->lock);
    const NodeProgress last = writer->progress,
                       next = {
                           .registered = session->node != NULL,
                           .shows_ready = kube_is(session->node, GPU_CONDITION),
                           .as_wished =
                               session->as_wished && node_wish_equal(&session->wish, &writer->wish),
                           .obstacle = session->watch_error.code ? session->watch_error
                                                                 : session->patch_error,
                       };
    const char *uid = json_string(session->node, "metadata.uid");
    writer->progress = next;
    snprintf(writer->progress.uid, sizeof(next.uid), "%s", uid ? uid : "");
    if (!text_equal(last.uid, writer->progress.uid) || last.shows_ready != next.shows_ready ||
        last.as_wished != next.as_wished || last.obstacle.code != next.obstacle.code)
        (void)eventfd_write(writer->progress_fd, 1);
}

static void *run(void *data)
{
    NodeWriter *writer = data;
    Session session = {.events = cJSON_CreateArray()};

    backoff_reset(&session.patching);
    backoff_reset(&session.recording);
    for (;;) {
        int64_t wake_ms = NO_DEADLINE;

        take_orders(writer, &session);
        session.as_wished = session.node && update_node(&session, &wake_ms);
        note_progress(writer, &session);
        if (session.node) {
            queue_warnings(&session);
            record_events(&session, &wake_ms);
        }
        wait_for_news(writer, &session, wake_ms);
    }
    return NULL;
}

int node_writer_start(NodeWriter **ret, Error *err)
{
    AUTO_CLOSE int wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    AUTO_CLOSE int progress_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (wake_fd < 0 || progress_fd < 0)
        return error_errno(err, -errno, "start the Node's writer");

    *ret = xmalloc(sizeof(**ret));
    **ret =
        (NodeWriter){take_fd(&wake_fd), take_fd(&progress_fd), .lock = PTHREAD_MUTEX_INITIALIZER};
    (void)thread_start("node-writer", run, *ret);
    return 0;
}

void node_writer_set_cluster(NodeWriter *writer, const Config *config, const Facts *facts)
{
    const KubeTarget target = kube_target(config, facts);

    if (!kube_target_is_known(&target))
        return;
    pthread_mutex_lock(&writer->lock);
    if (!writer->newest_client || !kube_client_is_for(writer->newest_client, &target)) {
        kube_client_free(&writer->offered_client);
        writer->offered_client = writer->newest_client = kube_client_new(&target);
        (void)eventfd_write(writer->wake_fd, 1);
    }
    pthread_mutex_unlock(&writer->lock);
}

NodeProgress node_writer_wish(NodeWriter *writer, const NodeWish *wish)
{
    eventfd_t count = 0;
    HOLD(&writer->lock);
    (void)eventfd_read(writer->progress_fd, &count);
    if (!node_wish_equal(&writer->wish, wish)) {
        node_wish_clear(&writer->wish);
        writer->wish = node_wish_copy(wish);
        writer->progress.as_wished = false;
        (void)eventfd_write(writer->wake_fd, 1);
    }
    return writer->progress;
}

int node_writer_fd(const NodeWriter *writer)
{
    return writer->progress_fd;
}

char *node_writer_uid(NodeWriter *writer)
{
    HOLD(&writer->lock);
    return writer->progress.registered ? xstrdup(writer->progress.uid) : NULL;
}
