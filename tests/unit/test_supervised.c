#include "base/clock.h"
#include "base/supervised.h"
#include "unit.h"

/* Tends it until it has printed so many lines. */
static void follow(Supervised *supervised, size_t count)
{
    AUTO_LIST StringList lines = {0};
    while (lines.count < count) {
        struct pollfd sources[SUPERVISED_SOURCE_COUNT];
        int64_t wake_ms = clock_now_ms() + 10;
        supervised_sources(supervised, sources);
        (void)poll(sources, ARRAY_SIZE(sources), clock_left_ms(wake_ms));
        supervised_tend(supervised, &lines, &wake_ms);
    }
}

static void end(Supervised *supervised)
{
    int64_t wake_ms = NO_DEADLINE;
    supervised_want(supervised, NULL, NULL);
    while (supervised->child.pid > 0)
        supervised_tend(supervised, NULL, &wake_ms);
    buffer_clear(&supervised->unread);
}

static void a_child_that_ends_after_its_first_line_stays_down(void **state)
{
    Supervised supervised = {"the child", .silence_limit_ms = MINUTE_MS};
    (void)state;
    supervised_want(&supervised, ARGV("echo", "started"), "test");
    follow(&supervised, 1);
    int64_t down_since_ms = supervised.down_since_ms;
    follow(&supervised, 2);
    assert_true(down_since_ms > 0 && supervised.down_since_ms == down_since_ms);
    end(&supervised);
}

static void a_child_that_goes_on_printing_works(void **state)
{
    Supervised supervised = {"the child", .silence_limit_ms = MINUTE_MS};
    (void)state;
    supervised_want(&supervised, ARGV("sh", "-c", "while echo beat; do sleep 0.01; done"), "test");
    follow(&supervised, 1);
    follow(&supervised, 1);
    assert_int_equal(supervised.down_since_ms, 0);
    end(&supervised);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_that_ends_after_its_first_line_stays_down),
        cmocka_unit_test(a_child_that_goes_on_printing_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
