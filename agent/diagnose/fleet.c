#include "diagnose/fleet.h"

#include "format/json_index.h"
#include "format/json_items.h"
#include "kube/node_patch.h"
#include "kube/objects.h"
#include "state/timeline_line.h"

/* From the machine's start to the first step: the firmware's end, the kernel and systemd. */
#define BEFORE_GPUBOOT "os"

typedef struct Samples {
    int64_t *items;
    size_t count;
} Samples;

typedef struct FleetStep {
    char *name;
    Samples starts;
    Samples lengths;
    size_t critical_count;
    size_t failed_count;
} FleetStep;

typedef struct Fleet {
    cJSON *summary;
    JsonIndex index;
    FleetStep steps[TIMELINE_STEP_LIMIT];
    size_t step_count;
    Samples boots;
} Fleet;

static void count_one(Fleet *fleet, cJSON *counts, const char *key)
{
    cJSON *count = json_index_find(&fleet->index, counts, key);
    if (count)
        cJSON_SetNumberHelper(count, count->valuedouble + 1);
    else
        (void)json_index_set(&fleet->index, counts, key, cJSON_CreateNumber(1));
}

/* Returns false if there is no room for another step, as only made-up names can bring about. */
static bool add_step(Fleet *fleet, const StepRecord *record)
{
    FleetStep *step = fleet->steps;
    while (step < fleet->steps + fleet->step_count && !text_equal(step->name, record->name))
        step++;
    if (step == fleet->steps + TIMELINE_STEP_LIMIT)
        return false;
    fleet->step_count += !step->name;
    text_default(&step->name, record->name);
    *ARRAY_APPEND(step->starts.items, step->starts.count) = record->start_ms;
    *ARRAY_APPEND(step->lengths.items, step->lengths.count) = record->end_ms - record->start_ms;
    step->critical_count += record->critical;
    step->failed_count += record->state == STEP_FAILED;
    return true;
}

static cJSON *describe_node(const cJSON *node)
{
    cJSON *entry = cJSON_CreateObject();
    json_set_string(entry, "name", json_string(node, "metadata.name"));
    json_set_string(entry, "instanceType", kube_label(node, "node.kubernetes.io/instance-type"));
    return entry;
}

static void rank_boot(cJSON *slowest, const cJSON *node, int64_t boot_ms, const StepRecord *longest)
{
    int place = 0;
    for (const cJSON *each = slowest->child; each && json_int(each, "bootMs", 0) >= boot_ms;
         each = each->next)
        place++;
    if (place == FLEET_SLOWEST_COUNT)
        return;
    cJSON *entry = describe_node(node);
    json_set_int(entry, "bootMs", boot_ms);
    json_set_string(entry, "longestStep", longest->name);
    json_set_int(entry, "longestStepMs", longest->end_ms - longest->start_ms);
    /* cJSON 1.7.15, as Debian patches it, cannot insert into an array. */
    cJSON_AddItemToArray(slowest, entry);
    for (int later = cJSON_GetArraySize(slowest) - 1 - place; later > 0; later--)
        cJSON_AddItemToArray(slowest, cJSON_DetachItemFromArray(slowest, place));
    cJSON_DeleteItemFromArray(slowest, FLEET_SLOWEST_COUNT);
}

static bool add_timeline(Fleet *fleet, const cJSON *node, const char *line)
{
    Timeline timeline;
    if (!timeline_line_parse(line, &timeline))
        return false;
    StepRecord before = {BEFORE_GPUBOOT, .state = STEP_DONE, .end_ms = INT64_MAX, true};
    /* A step that has failed in a later `init` has that run's times. */
    for (size_t i = 0; i < timeline.count; i++) {
        if (timeline.steps[i].start_ms < before.end_ms)
            before.end_ms = timeline.steps[i].start_ms;
    }
    const StepRecord *longest = &before, *ready = timeline_step(&timeline, "ready");
    bool fits = add_step(fleet, &before);
    for (const StepRecord *step = timeline.steps; step < timeline.steps + timeline.count; step++) {
        fits &= add_step(fleet, step);
        if (step->critical && step->end_ms - step->start_ms > longest->end_ms - longest->start_ms)
            longest = step;
    }
    if (ready->state == STEP_DONE) {
        *ARRAY_APPEND(fleet->boots.items, fleet->boots.count) = ready->end_ms;
        rank_boot(json_member(fleet->summary, "slowest"), node, ready->end_ms, longest);
    }
    return fits;
}

/* A node that has died still shows the GpuNodeReady that it last wrote. */
static void add_unready(Fleet *fleet, const cJSON *node)
{
    const cJSON *own = kube_condition(node, GPU_CONDITION),
                *kubelet = kube_condition(node, "Ready");
    bool is_silent = text_equal(json_string(kubelet, "status"), "Unknown");
    const cJSON *cause = is_silent || kube_is(node, GPU_CONDITION) ? kubelet : own;
    const char *reason = json_string(cause, "reason"), *message = json_string(cause, "message");
    cJSON *entry = describe_node(node);
    json_set_string(entry, "reason", reason ? reason : "Unknown");
    json_set_string(entry, "message", message ? message : "The Node does not say why");
    json_set_string(entry, "since", json_string(cause, "lastTransitionTime"));
    cJSON_AddItemToArray(json_member(fleet->summary, "notReady"), entry);
}

static int add_node(const cJSON *node, void *context, Error *err)
{
    Fleet *fleet = context;
    const char *kind = json_string(node, "kind"), *version = kube_label(node, VERSION_LABEL);
    const char *line = kube_annotation(node, TIMELINE_ANNOTATION);
    /* The API server's own list names no kind for its items. */
    if (!json_string(node, "metadata.name") || (kind && !text_equal(kind, "Node")))
        return error_set(err, -EINVAL, "it holds %.100s, and not only Nodes",
                         kind ? kind : "an object with no name");
    if (!version && !line && !kube_condition(node, GPU_CONDITION)) {
        count_one(fleet, fleet->summary, "otherNodes");
        return 0;
    }
    count_one(fleet, fleet->summary, "nodes");
    /* The only release that sets no label. */
    count_one(fleet, json_member(fleet->summary, "versions"), version ? version : "0.1.0");
    if (kube_is(node, GPU_CONDITION) && kube_is(node, "Ready"))
        count_one(fleet, fleet->summary, "ready");
    else
        add_unready(fleet, node);
    if (!text_is_empty(line) && !add_timeline(fleet, node, line))
        count_one(fleet, fleet->summary, "unreadableTimelines");
    return 0;
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* By nearest rank, so each figure is one that a node has had. */
static int64_t percentile(const Samples *sorted, size_t percent)
{
    return sorted->items[(sorted->count * percent + 99) / 100 - 1];
}

static void set_spread(cJSON *object, Samples *samples)
{
    json_set_int(object, "nodes", (int64_t)samples->count);
    if (samples->count == 0)
        return;
    qsort(samples->items, samples->count, sizeof(*samples->items), compare_times);
    json_set_int(object, "medianMs", percentile(samples, 50));
    json_set_int(object, "p95Ms", percentile(samples, 95));
    json_set_int(object, "maxMs", percentile(samples, 100));
}

static int compare_steps(const void *a, const void *b)
{
    const FleetStep *first = a, *second = b;
    int order = compare_times(&(int64_t){percentile(&first->starts, 50)},
                              &(int64_t){percentile(&second->starts, 50)});
    return order ? order : strcmp(first->name, second->name);
}

static void conclude(Fleet *fleet)
{
    FleetStep *end = fleet->steps + fleet->step_count;
    set_spread(json_member(fleet->summary, "boot"), &fleet->boots);
    for (FleetStep *step = fleet->steps; step < end; step++)
        qsort(step->starts.items, step->starts.count, sizeof(int64_t), compare_times);
    qsort(fleet->steps, fleet->step_count, sizeof(FleetStep), compare_steps);
    for (FleetStep *step = fleet->steps; step < end; step++) {
        cJSON *entry = json_append_object(fleet->summary, "steps");
        json_set_string(entry, "name", step->name);
        json_set_int(entry, "medianStartMs", percentile(&step->starts, 50));
        set_spread(entry, &step->lengths);
        json_set_int(entry, "critical", (int64_t)step->critical_count);
        json_set_int(entry, "failed", (int64_t)step->failed_count);
    }
}

static void fleet_clear(Fleet *fleet)
{
    json_index_clear(&fleet->index);
    cJSON_Delete(fleet->summary);
    for (size_t i = 0; i < fleet->step_count; i++) {
        free(fleet->steps[i].name);
        free(fleet->steps[i].starts.items);
        free(fleet->steps[i].lengths.items);
    }
    free(fleet->boots.items);
}

int fleet_summarize(const Buffer *text, cJSON **ret, Error *err)
{
    AUTO(fleet_clear)
    Fleet fleet = {.summary = cJSON_Parse("{\"nodes\":0,\"ready\":0,\"otherNodes\":0,"
                                          "\"unreadableTimelines\":0,\"versions\":{},\"boot\":{},"
                                          "\"steps\":[],\"slowest\":[],\"notReady\":[]}")};
    if (json_items_read(text, add_node, &fleet, err) < 0) {
        err->code = -EINVAL;
        return error_fix(err, "give it all that 'kubectl get nodes -o json' prints");
    }
    conclude(&fleet);
    *ret = TAKE(fleet.summary);
    return 0;
}
