#include "unit.h"

#include "image/space.h"

static void the_highest_threshold_for_the_disk_counts(void **state)
{
    SpaceReserve reserve = {0};
    (void)state;
    space_reserve_raise_by_flag(&reserve, "memory.available<9Ti,nodefs.available<10%,"
                                          "imagefs.available<15%, nodefs.inodesFree<2k");
    space_reserve_raise(&reserve, "nodefs.available", "1.5Gi");
    space_reserve_raise(&reserve, "imagefs.available", "100%");
    assert_int_equal((int64_t)reserve.bytes.percent, 15);
    assert_int_equal((int64_t)reserve.bytes.amount, 3 << 29);
    assert_int_equal((int64_t)reserve.inodes.amount, 2000);
}

static void any_text_leaves_a_sane_reserve(void **state)
{
    static const char *const pieces[] = {
        "nodefs.available<", "<", ",", "%", "-", "1", "e99", "nan", "inf", "Gi", ".", "0x"};
    (void)state;
    for (uint64_t round = 0; round < 5000; round++) {
        uint64_t seed = round;
        AUTO_BUFFER Buffer flag = {0};
        SpaceReserve reserve = {0};
        buffer_add(&flag, pieces[0]);
        for (uint32_t count = random_below(&seed, 6); count > 0; count--)
            buffer_add(&flag, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
        space_reserve_raise_by_flag(&reserve, flag.data);
        assert_true(reserve.bytes.percent >= 0 && reserve.bytes.percent < 100);
        assert_true(reserve.bytes.amount >= 0 && reserve.bytes.amount <= 1e18);
    }
}

static void a_refusal_gives_the_figures_and_the_fix(void **state)
{
    Error err = {0};
    assert_int_equal(space_check(&(SpaceReserve){0}, *state, 1, &err), 0);
    assert_int_equal(space_check(&(SpaceReserve){.bytes.amount = 1e18}, *state, 5000000, &err),
                     -ENOSPC);
    assert_contains(err.message, "at least 5 MB more");
    assert_contains(err.fix, "larger volume");
}

static void more_room_is_more_than_a_little(void **state)
{
    const Room before = {1000, 1000};
    assert_false(space_has_grown(before, (Room){1050, 1050}));
    assert_true(space_has_grown(before, (Room){1051, 1000}));
    assert_true(space_has_grown(before, (Room){1000, 1051}));

    Room none = space_measure(&(SpaceReserve){.bytes.amount = 1e18}, *state);
    assert_int_equal(none.bytes, 0);
    assert_false(space_has_grown(none, none));
    assert_true(space_has_grown(none, space_measure(&(SpaceReserve){0}, *state)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_highest_threshold_for_the_disk_counts),
        cmocka_unit_test(any_text_leaves_a_sane_reserve),
        scratch_test(a_refusal_gives_the_figures_and_the_fix),
        scratch_test(more_room_is_more_than_a_little),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
