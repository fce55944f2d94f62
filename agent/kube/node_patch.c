#include "kube/node_patch.h"

#include "base/clock.h"
#include "base/codec.h"
#include "kube/objects.h"

/* Names the labels that gpuboot has set, so that it can take away those that no longer hold. */
#define OWN_LABELS "gpuboot/labels"
/* The reason with which gpuboot has set REPAIR_CONDITION, which others write too. */
#define OWN_REPAIR "gpuboot/repair"
#define NO_REPAIR "gpuboot asks for no repair"

NodeWish node_wish_copy(const NodeWish *wish)
{
    return (NodeWish){
        .readiness = wish->readiness,
        .reason = xstrdup(wish->reason),
        .message = xstrdup(wish->message),
        .repair = wish->repair,
        .delays_repair = wish->delays_repair,
        .version = wish->version,
        .timeline = xstrdup(wish->timeline),
        .labels = cJSON_Duplicate(wish->labels, true),
        .capacity = cJSON_Duplicate(wish->capacity, true),
        .allocatable = cJSON_Duplicate(wish->allocatable, true),
        .warnings = cJSON_Duplicate(wish->warnings, true),
    };
}

bool node_wish_equal(const NodeWish *a, const NodeWish *b)
{
    return a->readiness == b->readiness && text_equal(a->reason, b->reason) &&
           text_equal(a->message, b->message) && a->repair == b->repair &&
           a->delays_repair == b->delays_repair && text_equal(a->version, b->version) &&
           text_equal(a->timeline, b->timeline) && json_equal(a->labels, b->labels) &&
           json_equal(a->capacity, b->capacity) && json_equal(a->allocatable, b->allocatable) &&
           json_equal(a->warnings, b->warnings);
}

void node_wish_clear(NodeWish *wish)
{
    free(wish->reason);
    free(wish->message);
    free(wish->timeline);
    cJSON_Delete(wish->labels);
    cJSON_Delete(wish->capacity);
    cJSON_Delete(wish->allocatable);
    cJSON_Delete(wish->warnings);
    *wish = (NodeWish){0};
}

static void set_member(cJSON *patch, const char *path, const char *key, cJSON *value)
{
    json_set(json_ensure_object(patch, path), key, value);
}

static void patch_labels(const cJSON *node, const cJSON *labels, cJSON *patch)
{
    const cJSON *present = json_at(node, "metadata.labels");
    const char *owned = kube_annotation(node, OWN_LABELS);
    AUTO_LIST StringList old_keys = {0};
    AUTO_LIST StringList keys = {0};
    const cJSON *label;

    cJSON_ArrayForEach (label, labels) {
        list_add(&keys, label->string);
        if (!json_equal(label, json_member(present, label->string)))
            set_member(patch, "metadata.labels", label->string, cJSON_Duplicate(label, false));
    }
    list_split(&old_keys, owned ? owned : "", ",");
    for (size_t i = 0; i < old_keys.count; i++) {
        if (!list_contains(&keys, old_keys.items[i]))
            set_member(patch, "metadata.labels", old_keys.items[i], cJSON_CreateNull());
    }

    list_sort(&keys);
    AUTO_FREE char *joined = list_join(&keys, ",");
    if (!text_equal(joined, owned ? owned : ""))
        set_member(patch, "metadata.annotations", OWN_LABELS, cJSON_CreateString(joined));
}

static void patch_counts(const cJSON *node, const char *path, const cJSON *counts, cJSON *patch)
{
    const cJSON *count;

    cJSON_ArrayForEach (count, counts) {
        const char *present = cJSON_GetStringValue(json_member(json_at(node, path), count->string));
        if (!present || kube_count(present) != kube_count(count->valuestring))
            set_member(patch, path, count->string, cJSON_Duplicate(count, false));
    }
}

static NodeChange patch_condition(const cJSON *node, const char *type, const NodeWish *wish,
                                  time_t now, cJSON *patch)
{
    const cJSON *old = kube_condition(node, type);
    const char *status = wish->readiness == READINESS_READY ? "True" : "False";
    bool same_status = text_equal(json_string(old, "status"), status);
    bool same_reason = same_status && text_equal(json_string(old, "reason"), wish->reason);
    char stamp[CLOCK_TEXT_SIZE];

    if (same_reason && text_equal(json_string(old, "message"), wish->message))
        return NODE_UNCHANGED;

    cJSON *condition = cJSON_CreateObject();
    clock_format_utc(now, stamp);
    json_set_string(condition, "type", type);
    json_set_string(condition, "status", status);
    json_set_string(condition, "reason", wish->reason);
    json_set_string(condition, "message", wish->message);
    json_set_string(condition, "lastHeartbeatTime", stamp);
    if (!same_status)
        json_set_string(condition, "lastTransitionTime", stamp);

    if (!json_at(patch, "status.conditions"))
        set_member(patch, "status", "conditions", cJSON_CreateArray());
    cJSON_AddItemToArray(json_at(patch, "status.conditions"), condition);

    if (!same_reason || text_equal(wish->reason, REASON_GPU_UNHEALTHY))
        return NODE_TRANSITIONED;
    return wish->readiness == READINESS_READY ? NODE_UPDATED : NODE_PROGRESSED;
}

static bool has_asked_for_repair(const cJSON *node)
{
    const cJSON *condition = kube_condition(node, REPAIR_CONDITION);
    const char *reason = json_string(condition, "reason");
    /* 0.1.0 left no annotation, and had these three. */
    return reason && text_equal(json_string(condition, "status"), "False") &&
           (text_equal(reason, kube_annotation(node, OWN_REPAIR)) ||
            text_equal(reason, REASON_GPU_UNHEALTHY) || text_equal(reason, REASON_INSTALL_FAILED) ||
            text_equal(reason, "ImageUnavailable"));
}

/* The node monitoring agent writes this condition too, and what it has set to False stays so. */
static void patch_repair(const cJSON *node, const NodeWish *wish, time_t now, cJSON *patch)
{
    const cJSON *old = kube_condition(node, REPAIR_CONDITION);
    const NodeWish recovered = {READINESS_READY, REASON_READY, .message = NO_REPAIR};
    bool is_false = text_equal(json_string(old, "status"), "False");
    bool wanted = wish->repair && !wish->delays_repair && wish->readiness == READINESS_FAILED;
    /* A retry is no recovery: Karpenter waits for ten unbroken minutes. */
    bool is_over = !wish->repair || wish->readiness == READINESS_READY;

    if (wanted && !is_false) {
        (void)patch_condition(node, REPAIR_CONDITION, wish, now, patch);
        set_member(patch, "metadata.annotations", OWN_REPAIR, cJSON_CreateString(wish->reason));
    } else if (is_over && has_asked_for_repair(node)) {
        (void)patch_condition(node, REPAIR_CONDITION, &recovered, now, patch);
        set_member(patch, "metadata.annotations", OWN_REPAIR, cJSON_CreateNull());
    }
}

NodeChange node_patch_make(const cJSON *node, const NodeWish *wish, time_t now, cJSON **ret_patch)
{
    AUTO_JSON cJSON *patch = cJSON_CreateObject();

    if (wish->labels)
        patch_labels(node, wish->labels, patch);
    if (wish->version && !text_equal(wish->version, kube_label(node, VERSION_LABEL)))
        set_member(patch, "metadata.labels", VERSION_LABEL, cJSON_CreateString(wish->version));
    if (wish->timeline && !text_equal(wish->timeline, kube_annotation(node, TIMELINE_ANNOTATION)))
        set_member(patch, "metadata.annotations", TIMELINE_ANNOTATION,
                   cJSON_CreateString(wish->timeline));
    patch_counts(node, "status.capacity", wish->capacity, patch);
    patch_counts(node, "status.allocatable", wish->allocatable, patch);
    if (wish->readiness != READINESS_UNKNOWN)
        patch_repair(node, wish, now, patch);

    NodeChange change = patch->child ? NODE_UPDATED : NODE_UNCHANGED;
    if (wish->readiness != READINESS_UNKNOWN) {
        NodeChange of_condition = patch_condition(node, GPU_CONDITION, wish, now, patch);
        change = of_condition > change ? of_condition : change;
    }
    *ret_patch = change == NODE_UNCHANGED ? NULL : TAKE(patch);
    return change;
}

static void delete_condition(const char *type, cJSON *patch)
{
    cJSON *condition = json_append_object(json_ensure_object(patch, "status"), "conditions");
    json_set_string(condition, "type", type);
    json_set_string(condition, "$patch", "delete");
}

cJSON *node_patch_withdraw(const cJSON *node, bool keeps_labels, const cJSON *users_labels)
{
    cJSON *patch = cJSON_CreateObject();
    if (!keeps_labels)
        patch_labels(node, users_labels, patch);
    set_member(patch, "metadata.labels", VERSION_LABEL, cJSON_CreateNull());
    set_member(patch, "metadata.annotations", OWN_LABELS, cJSON_CreateNull());
    set_member(patch, "metadata.annotations", OWN_REPAIR, cJSON_CreateNull());
    set_member(patch, "metadata.annotations", TIMELINE_ANNOTATION, cJSON_CreateNull());
    delete_condition(GPU_CONDITION, patch);
    if (has_asked_for_repair(node) ||
        text_equal(json_string(kube_condition(node, REPAIR_CONDITION), "message"), NO_REPAIR))
        delete_condition(REPAIR_CONDITION, patch);
    return patch;
}

cJSON *node_event_make(const char *node_name, const char *key, bool warning, const char *reason,
                       const char *message, time_t now)
{
    AUTO_FREE char *identity = xasprintf("%s\n%s\n%s", key, reason, message);
    cJSON *event = cJSON_CreateObject();
    char digest[SHA256_HEX_SIZE];
    char stamp[CLOCK_TEXT_SIZE];

    sha256_hex(identity, strlen(identity), digest);
    AUTO_FREE char *name = xasprintf("%s.%.16s", node_name, digest);
    json_set_string(json_ensure_object(event, "metadata"), "name", name);

    /* The name stands for the UID, as in the kubelet's events, so `kubectl describe` finds them. */
    cJSON *subject = json_ensure_object(event, "involvedObject");
    json_set_string(subject, "kind", "Node");
    json_set_string(subject, "name", node_name);
    json_set_string(subject, "uid", node_name);

    cJSON *source = json_ensure_object(event, "source");
    json_set_string(source, "component", "gpuboot");
    json_set_string(source, "host", node_name);

    clock_format_utc(now, stamp);
    json_set_string(event, "type", warning ? "Warning" : "Normal");
    json_set_string(event, "reason", reason);
    json_set_string(event, "message", message);
    json_set_string(event, "firstTimestamp", stamp);
    json_set_string(event, "lastTimestamp", stamp);
    cJSON_AddNumberToObject(event, "count", 1);
    return event;
}
