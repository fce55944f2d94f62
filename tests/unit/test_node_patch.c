#include "kube/node_patch.h"
#include "unit.h"

#define NOW 86400
#define CONDITION(type, status, reason, message)                                                   \
    "{'type': '" type "', 'status': '" status "', 'reason': '" reason "', 'message': '" message "'}"
#define WITH_CONDITIONS(list) "{'status': {'conditions': [" list "]}}"
#define READY CONDITION(GPU_CONDITION, "True", "Ready", "fine")
#define DEAD CONDITION(GPU_CONDITION, "False", "GpuUnhealthy", "dead")

static const NodeWish ready = {READINESS_READY, "Ready", .message = "fine"};
static const NodeWish dead = {READINESS_FAILED, "GpuUnhealthy", .message = "dead", .repair = true};

/* JSON with single quotes. */
static cJSON *parse(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    cJSON *json = cJSON_Parse(copy);
    assert_non_null(json);
    return json;
}

static void assert_json(const cJSON *json, const char *expected_text)
{
    AUTO_JSON cJSON *expected = parse(expected_text);
    AUTO_FREE char *text = json_compact(json);
    if (!json_equal(json, expected))
        fail_msg("%s is not %s", text, expected_text);
}

static cJSON *make_patch(const char *node_text, const NodeWish *wish, NodeChange expected)
{
    AUTO_JSON cJSON *node = parse(node_text);
    cJSON *patch = NULL;
    assert_int_equal(node_patch_make(node, wish, NOW, &patch), expected);
    assert_int_equal(patch == NULL, expected == NODE_UNCHANGED);
    return patch;
}

static const cJSON *first_condition(const cJSON *patch)
{
    return cJSON_GetArrayItem(json_at(patch, "status.conditions"), 0);
}

static void a_node_that_is_as_wished_gets_no_patch(void **state)
{
    AUTO_WISH NodeWish wish = node_wish_copy(&ready);
    (void)state;
    wish.labels = parse("{'b': '2', 'a': '1'}");
    wish.allocatable = parse("{'nvidia.com/gpu': '2000'}");
    assert_null(make_patch(
        "{'metadata': {'labels': {'a': '1', 'b': '2'}, 'annotations': {'gpuboot/labels': 'a,b'}},"
        " 'status': {'allocatable': {'nvidia.com/gpu': '2k'}, 'conditions': [" READY "]}}",
        &wish, NODE_UNCHANGED));
    assert_null(make_patch(WITH_CONDITIONS(READY), &(NodeWish){0}, NODE_UNCHANGED));
}

static void only_gpuboots_own_labels_are_taken_away(void **state)
{
    AUTO_WISH NodeWish wish = {.labels = parse("{'kept': '1', 'changed': '2', 'new': '3'}")};
    AUTO_JSON cJSON *patch = make_patch(
        "{'metadata': {'labels': {'kept': '1', 'changed': '1', 'old': '1', 'other': '1'},"
        " 'annotations': {'gpuboot/labels': 'changed,kept,old'}}}",
        &wish, NODE_UPDATED);
    (void)state;
    assert_json(patch, "{'metadata': {'labels': {'changed': '2', 'new': '3', 'old': null},"
                       " 'annotations': {'gpuboot/labels': 'changed,kept,new'}}}");
}

static void the_transition_time_moves_only_with_the_status(void **state)
{
    const NodeWish pulling = {READINESS_WAITING, "PullingImages", .message = "2 of 3"};
    const struct {
        const char *node;
        NodeChange change;
        bool moves;
    } cases[] = {
        {"{}", NODE_TRANSITIONED, true},
        {WITH_CONDITIONS(READY), NODE_TRANSITIONED, true},
        {WITH_CONDITIONS(DEAD), NODE_TRANSITIONED, false},
        {WITH_CONDITIONS(CONDITION(GPU_CONDITION, "False", "PullingImages", "1 of 3")),
         NODE_PROGRESSED, false},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_JSON cJSON *patch = make_patch(cases[i].node, &pulling, cases[i].change);
        const char *time = json_string(first_condition(patch), "lastTransitionTime");
        assert_string_equal(json_string(first_condition(patch), "status"), "False");
        assert_true(text_equal(time, cases[i].moves ? "1970-01-02T00:00:00Z" : NULL));
    }
}

static void a_repair_is_asked_for_until_the_node_is_ready(void **state)
{
    const char *asked = "{'metadata': {'annotations': {'gpuboot/repair': 'NoTea'}}, 'status': "
                        "{'conditions': [" CONDITION(REPAIR_CONDITION, "False", "NoTea", "") "]}}";
    const NodeWish retrying = {READINESS_WAITING, "Installing", .message = "", .repair = true};
    AUTO_JSON cJSON *asking = make_patch(WITH_CONDITIONS(DEAD), &dead, NODE_UPDATED);
    AUTO_JSON cJSON *keeping = make_patch(asked, &retrying, NODE_TRANSITIONED);
    AUTO_JSON cJSON *ending = make_patch(asked, &ready, NODE_TRANSITIONED);
    (void)state;
    assert_string_equal(json_string(first_condition(asking), "type"), REPAIR_CONDITION);
    assert_string_equal(json_string(first_condition(asking), "status"), "False");
    assert_int_equal(cJSON_GetArraySize(json_at(keeping, "status.conditions")), 1);
    assert_string_equal(json_string(first_condition(keeping), "type"), GPU_CONDITION);
    assert_string_equal(json_string(first_condition(ending), "type"), REPAIR_CONDITION);
    assert_string_equal(json_string(first_condition(ending), "status"), "True");
}

static void what_the_monitoring_agent_has_said_stays(void **state)
{
#define AGENTS CONDITION(REPAIR_CONDITION, "False", "NvidiaXID79Error", "")
    AUTO_JSON cJSON *node = parse(WITH_CONDITIONS(READY "," AGENTS));
    AUTO_JSON cJSON *patch = node_patch_withdraw(node, true, NULL);
    (void)state;
    assert_null(make_patch(WITH_CONDITIONS(READY "," AGENTS), &ready, NODE_UNCHANGED));
    assert_null(make_patch(WITH_CONDITIONS(DEAD "," AGENTS), &dead, NODE_UNCHANGED));
    assert_json(json_at(patch, "status.conditions"),
                "[{'type': 'GpuNodeReady', '$patch': 'delete'}]");
}

static void a_withdrawal_leaves_the_users_labels(void **state)
{
    AUTO_JSON cJSON *node =
        parse("{'metadata': {'labels': {'team': 'a', 'nvidia.com/gpu.count': '1'},"
              " 'annotations': {'gpuboot/labels': 'nvidia.com/gpu.count,team'}}, 'status': "
              "{'conditions': [" CONDITION(REPAIR_CONDITION, "False", "GpuUnhealthy", "") "]}}");
    AUTO_JSON cJSON *users = parse("{'team': 'a'}");
    AUTO_JSON cJSON *patch = node_patch_withdraw(node, false, users);
    (void)state;
    assert_json(patch,
                "{'metadata': {'labels': {'nvidia.com/gpu.count': null, 'gpuboot/version': null},"
                " 'annotations': "
                "{'gpuboot/labels': null, 'gpuboot/repair': null, 'gpuboot/timeline': null}},"
                " 'status': {'conditions': [{'type': 'GpuNodeReady', '$patch': 'delete'},"
                " {'type': 'AcceleratedHardwareReady', '$patch': 'delete'}]}}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_that_is_as_wished_gets_no_patch),
        cmocka_unit_test(only_gpuboots_own_labels_are_taken_away),
        cmocka_unit_test(the_transition_time_moves_only_with_the_status),
        cmocka_unit_test(a_repair_is_asked_for_until_the_node_is_ready),
        cmocka_unit_test(what_the_monitoring_agent_has_said_stays),
        cmocka_unit_test(a_withdrawal_leaves_the_users_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
