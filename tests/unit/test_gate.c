#include "state/gate.h"
#include "unit.h"

static const PlanId plan = {"new"};

static void a_holder_follows_its_step_and_its_report(void **state)
{
    static const struct {
        StepState step;
        HoldState expected;
        const char *report;
        const char *line;
    } cases[] = {
        {STEP_PENDING, HOLD_WAITING, NULL, "Waiting for the step models"},
        {STEP_RUNNING, HOLD_WAITING, NULL, "Waiting for the step models"},
        {STEP_DONE, HOLD_RELEASED, NULL, ""},
        {STEP_SKIPPED, HOLD_RELEASED, NULL, ""},
        {STEP_FAILED, HOLD_FAILED, NULL, "cause; fix"},
        {STEP_RUNNING, HOLD_WAITING, "waiting", "said"},
        {STEP_RUNNING, HOLD_FAILED, "failed", "said"},
        {STEP_RUNNING, HOLD_RELEASED, "released", "said"},
        {STEP_RUNNING, HOLD_WAITING, "a later release's word", "said"},
        {STEP_DONE, HOLD_RELEASED, "waiting", ""},
        {STEP_DONE, HOLD_RELEASED, "failed", "said"},
        {STEP_FAILED, HOLD_FAILED, "waiting", "cause; fix"},
        {STEP_FAILED, HOLD_RELEASED, "released", "said"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const StepRecord step = {"models", .state = cases[i].step,
                                 .error = {-EIO, .message = "cause", .fix = "fix"}};
        AUTO_FREE char *text =
            xasprintf("{\"plan\": \"new\", \"state\": \"%s\", \"line\": \"said\"}",
                      cases[i].report ? cases[i].report : "");
        AUTO_JSON cJSON *report = cases[i].report ? cJSON_Parse(text) : NULL;
        Holder holder = gate_holder(&step, report, &plan);
        assert_int_equal(holder.state, cases[i].expected);
        assert_string_equal(holder.line, cases[i].line);
        free(holder.line);
    }
}

static void a_report_on_another_plan_opens_nothing(void **state)
{
    const StepRecord step = {"models", .state = STEP_RUNNING};
    AUTO_JSON cJSON *report = cJSON_Parse("{\"plan\": \"old\", \"state\": \"released\"}");
    Holder holder = gate_holder(&step, report, &plan);
    (void)state;
    assert_int_equal(holder.state, HOLD_WAITING);
    free(holder.line);
}

static void a_failed_holder_is_named_before_a_waiting_one(void **state)
{
    Gate gate = {{{.state = HOLD_RELEASED},
                  {.state = HOLD_WAITING},
                  {.state = HOLD_WAITING},
                  {.state = HOLD_FAILED}},
                 4};
    (void)state;
    assert_ptr_equal(gate_blocker(&gate), &gate.holders[3]);
    gate.count = 3;
    assert_ptr_equal(gate_blocker(&gate), &gate.holders[1]);
    gate.count = 1;
    assert_null(gate_blocker(&gate));
    gate.count = 0;
    assert_null(gate_blocker(&gate));
}

static void a_holder_that_binds_holds_though_its_step_has_passed(void **state)
{
    const StepRecord step = {"models", .state = STEP_DONE};
    AUTO_JSON cJSON *report = cJSON_Parse(
        "{\"plan\": \"new\", \"state\": \"waiting\", \"line\": \"said\", \"binds\": true}");
    AUTO(gate_clear) Gate gate = {{{.state = HOLD_FAILED}, gate_holder(&step, report, &plan)}, 2};
    (void)state;
    assert_ptr_equal(gate_binder(&gate), &gate.holders[1]);
    gate.holders[1].binds = false;
    assert_null(gate_binder(&gate));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_holder_follows_its_step_and_its_report),
        cmocka_unit_test(a_holder_that_binds_holds_though_its_step_has_passed),
        cmocka_unit_test(a_report_on_another_plan_opens_nothing),
        cmocka_unit_test(a_failed_holder_is_named_before_a_waiting_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
