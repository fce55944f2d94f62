#include "serve/judge.h"
#include "unit.h"

static const Error broken = {-EIO, .message = "it broke", .fix = "mend it"};

/* A ready node with two GPUs, and with one holder that `serve` has never heard of. */
typedef struct Node {
    Situation situation;
    GpuDevice checked[2];
    GpuDevice gpus[2];
    StepRecord *driver;
    Holder *holder;
} Node;

static int make_node(void **state)
{
    Node *node = *state = xcalloc(1, sizeof(*node));
    Situation *situation = &node->situation;
    node->gpus[0].product = "Tesla T4";
    situation->expects_gpus = true;
    situation->checked = (GpuInventory){.gpus = node->checked, .count = 2};
    situation->inventory = (GpuInventory){"580.95.05", .gpus = node->gpus, .count = 2};
    node->driver = timeline_add(&situation->timeline, "driver", NULL, REASON_INSTALL_FAILED);
    node->holder = &situation->gate.holders[situation->gate.count++];
    *node->holder =
        (Holder){timeline_add(&situation->timeline, "tea", "Brewing", "NoTea"), HOLD_RELEASED, ""};
    return 0;
}

static int free_node(void **state)
{
    free(*state);
    return 0;
}

#define node_test(function) cmocka_unit_test_setup_teardown(function, make_node, free_node)

static void assert_verdict(const Verdict *verdict, Readiness readiness, const char *reason,
                           const char *code)
{
    assert_int_equal(verdict->readiness, readiness);
    assert_string_equal(verdict->reason, reason);
    assert_int_equal(verdict->causes.count > 0, code != NULL);
    if (code)
        assert_string_equal(verdict->causes.items[0].code, code);
}

static void assert_judged(const Node *node, Readiness readiness, const char *reason,
                          const char *code, const char *words)
{
    AUTO_VERDICT Verdict verdict = judge_situation(&node->situation);
    AUTO_VERDICT Verdict read_back = {0};
    AUTO_JSON cJSON *saved = verdict_to_json(&verdict);
    verdict_from_json(saved, &read_back);
    assert_verdict(&verdict, readiness, reason, code);
    assert_verdict(&read_back, readiness, reason, code);
    assert_contains(verdict.message, words);
    assert_string_equal(read_back.message, verdict.message);
}

static void ail(Node *node, const char *code, Readiness readiness)
{
    *situation_add_ailment(&node->situation, code, REASON_PODS_CANNOT_START, readiness, false) =
        broken;
}

static void a_node_is_ready_once_its_gpus_have_passed(void **state)
{
    Node *node = *state;
    assert_judged(node, READINESS_READY, "Ready", NULL, "2 x Tesla T4");
    assert_true(judge_gate_is_open(&node->situation));
    node->situation.inventory.count = 0;
    assert_judged(node, READINESS_WAITING, "Installing", "not-finished", "NVIDIA driver");
    assert_false(judge_gate_is_open(&node->situation));
    node->situation.expects_gpus = false;
    assert_judged(node, READINESS_READY, "Ready", NULL, "no GPUs");
}

static void a_holder_gives_its_own_reasons_until_the_gate_has_opened(void **state)
{
    Node *node = *state;
    node->holder->line = "3 of 4 cups";
    node->holder->state = HOLD_WAITING;
    assert_judged(node, READINESS_WAITING, "Brewing", "not-finished", "3 of 4 cups");
    assert_false(judge_gate_is_open(&node->situation));
    node->holder->state = HOLD_FAILED;
    assert_judged(node, READINESS_FAILED, "NoTea", "tea-failed", "3 of 4 cups");
    assert_false(judge_gate_is_open(&node->situation));
    node->situation.gate_has_opened = true;
    assert_judged(node, READINESS_READY, "Ready", NULL, "3 of 4 cups");
    assert_true(judge_gate_is_open(&node->situation));
}

static void every_faulty_gpu_is_named_and_the_others_stay_on_offer(void **state)
{
    Node *node = *state;
    node->gpus[1].fault = broken;
    assert_judged(node, READINESS_FAILED, "GpuUnhealthy", "gpu-unhealthy", "it broke; mend it");
    assert_true(judge_gate_is_open(&node->situation));
    node->checked[0].fault = node->gpus[0].fault = (Error){-EIO, .message = "unfit"};
    assert_judged(node, READINESS_FAILED, "GpuUnhealthy", "gpus-failed", "unfit. it broke");
}

static void a_graver_cause_replaces_a_lighter_one(void **state)
{
    Node *node = *state;
    ail(node, "restarting", READINESS_UNKNOWN);
    ail(node, "first", READINESS_FAILED);
    ail(node, "second", READINESS_FAILED);
    assert_judged(node, READINESS_FAILED, "PodsCannotStart", "first", "it broke");
    node->holder->state = HOLD_WAITING;
    node->holder->line = "boiling";
    assert_judged(node, READINESS_WAITING, "Brewing", "not-finished", "boiling");
    node->driver->state = STEP_FAILED;
    node->driver->error = broken;
    assert_judged(node, READINESS_FAILED, "InstallFailed", "driver-failed", "it broke");
    node->gpus[0].fault = broken;
    assert_judged(node, READINESS_FAILED, "GpuUnhealthy", "gpu-unhealthy", "it broke");
    node->situation.unreadable = broken;
    node->situation.gate_has_opened = true;
    assert_judged(node, READINESS_FAILED, "InstallFailed", "later-state", "it broke");
    assert_false(judge_gate_is_open(&node->situation));
}

static void no_view_says_ready_before_the_node_does(void **state)
{
    const Node *node = *state;
    const struct {
        NodeProgress progress;
        const char *words;
    } cases[] = {
        {{.registered = false}, "no such Node"},
        {{.registered = true}, "not been told"},
        {{.registered = true, .obstacle = broken}, "it broke"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_VERDICT Verdict verdict = judge_situation(&node->situation);
        judge_against_node(&verdict, &cases[i].progress);
        assert_verdict(&verdict, READINESS_WAITING, "Installing", "not-finished");
        assert_contains(verdict.message, cases[i].words);
    }
}

static void a_restart_leaves_the_last_word_but_a_failure_does_not(void **state)
{
    Node *node = *state;
    const NodeProgress shown = {.registered = true, .shows_ready = true};
    ail(node, "service-down", READINESS_UNKNOWN);
    AUTO_VERDICT Verdict kept = judge_situation(&node->situation);
    judge_against_node(&kept, &shown);
    assert_verdict(&kept, READINESS_READY, "Ready", NULL);

    AUTO_VERDICT Verdict never_ready = judge_situation(&node->situation);
    judge_against_node(&never_ready, &(NodeProgress){.registered = true});
    assert_verdict(&never_ready, READINESS_WAITING, "Installing", "service-down");

    node->situation.ailments[0].readiness = READINESS_FAILED;
    AUTO_VERDICT Verdict failed = judge_situation(&node->situation);
    judge_against_node(&failed, &shown);
    assert_verdict(&failed, READINESS_FAILED, "PodsCannotStart", "service-down");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(a_node_is_ready_once_its_gpus_have_passed),
        node_test(a_holder_gives_its_own_reasons_until_the_gate_has_opened),
        node_test(every_faulty_gpu_is_named_and_the_others_stay_on_offer),
        node_test(a_graver_cause_replaces_a_lighter_one),
        node_test(no_view_says_ready_before_the_node_does),
        node_test(a_restart_leaves_the_last_word_but_a_failure_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
