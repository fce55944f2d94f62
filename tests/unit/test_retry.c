#include "unit.h"

#include "base/clock.h"
#include "base/retry.h"

static void patience_starts_at_the_first_failure(void **state)
{
    Retry retry = {.deadline_ms = NO_DEADLINE, .patience_ms = MINUTE_MS};
    (void)state;
    clock_sleep_ms(20);
    int64_t failure_ms = clock_now_ms();
    assert_true(retry_next_pause_ms(&retry) >= 0);
    int64_t end_ms = retry.deadline_ms;
    assert_in_range(end_ms, failure_ms + MINUTE_MS, clock_now_ms() + MINUTE_MS);

    clock_sleep_ms(20);
    assert_true(retry_next_pause_ms(&retry) >= 0);
    assert_int_equal(retry.deadline_ms, end_ms);
    retry.asked_pause_ms = MINUTE_MS;
    assert_int_equal(retry_next_pause_ms(&retry), -1);
}

static void patience_does_not_outlast_the_deadline(void **state)
{
    Retry retry = {.deadline_ms = clock_now_ms(), .patience_ms = MINUTE_MS};
    (void)state;
    assert_int_equal(retry_next_pause_ms(&retry), -1);
}

static void pauses_double_up_to_the_longest_and_differ(void **state)
{
    Retry retry = {.deadline_ms = NO_DEADLINE, .first_pause_ms = 1000, .longest_pause_ms = 8000};
    (void)state;
    for (int64_t longest_ms = 1000; longest_ms <= 8000; longest_ms *= 2)
        assert_in_range(retry_next_pause_ms(&retry), longest_ms / 2, longest_ms);

    int64_t first_ms = retry_next_pause_ms(&retry);
    bool differ = false;
    for (int i = 0; i < 100; i++) {
        int64_t pause_ms = retry_next_pause_ms(&retry);
        assert_in_range(pause_ms, 4000, 8000);
        differ |= pause_ms != first_ms;
    }
    assert_true(differ);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patience_starts_at_the_first_failure),
        cmocka_unit_test(patience_does_not_outlast_the_deadline),
        cmocka_unit_test(pauses_double_up_to_the_longest_and_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
