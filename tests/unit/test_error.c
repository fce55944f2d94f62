#include "unit.h"

#include "format/json.h"

static void an_error_without_a_fix_is_shown_with_one(void **state)
{
    (void)state;
    for (int code = 1; code < 134; code++) {
        Error err = {0}, read_back;
        (void)error_errno(&err, -code, "try");
        AUTO_JSON cJSON *json = json_from_error(&err);
        json_to_error(json, &read_back);
        assert_true(*read_back.fix);
        assert_string_equal(read_back.fix, error_remedy(&err));
    }
}

static void a_fix_of_its_own_comes_first(void **state)
{
    Error err = {0};
    (void)state;
    (void)error_errno(&err, -ENOSPC, "write");
    assert_contains(error_remedy(&err), "larger volume");
    (void)error_default_fix(&err, "pull less");
    assert_string_equal(error_remedy(&err), "pull less");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_without_a_fix_is_shown_with_one),
        cmocka_unit_test(a_fix_of_its_own_comes_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
