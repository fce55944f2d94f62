#include "format/cel.h"
#include "unit.h"

static const CelVariable variables[] = {{"max_pods", 58}, {"default_enis", 4}};

/* Writes an expression, and gives the value that C finds for it. */
static int64_t random_expression(uint64_t *seed, int depth, Buffer *text)
{
    uint32_t kind = depth > 2 ? random_below(seed, 2) : random_below(seed, 7);
    int64_t number = random_below(seed, 20) + 1;
    if (kind == 0)
        buffer_printf(text, "%d", (int)number);
    else if (kind == 1)
        buffer_add(text, "max_pods");
    if (kind < 2)
        return kind == 0 ? number : 58;

    buffer_add(text, "(");
    int64_t left = random_expression(seed, depth + 1, text);
    if (kind == 2) {
        buffer_printf(text, " / %d)", (int)number);
        return left / number;
    }
    buffer_add(text, (const char *[]){" + ", " - ", " * ", " < "}[kind - 3]);
    int64_t right = random_expression(seed, depth + 1, text);
    buffer_add(text, kind == 6 ? " ? 1 : 2)" : ")");
    return (int64_t[]){left + right, left - right, left * right, left < right ? 1 : 2}[kind - 3];
}

static void random_expressions_have_the_value_that_c_gives_them(void **state)
{
    uint64_t seed = 1;
    (void)state;
    for (int round = 0; round < 5000; round++) {
        AUTO_BUFFER Buffer text = {0};
        int64_t expected = random_expression(&seed, 0, &text), value = 0;
        Error err = {0};
        assert_int_equal(cel_evaluate_int(text.data, variables, 2, &value, &err), 0);
        assert_int_equal(value, expected);

        text.data[random_below(&seed, (uint32_t)text.size)] = "()?:!&|.'x "[round % 11];
        assert_true(cel_evaluate_int(text.data, variables, 2, &value, &err) == 0 || *err.message);
    }
}

static void precedence_and_mistakes(void **state)
{
    const char *const wrong[] = {"",         "1 +", "pods", "1 / 0", "9223372036854775807 + 1",
                                 "1 ? 2 : 3"};
    int64_t value = 0;
    Error err = {0};
    (void)state;
    assert_int_equal(cel_evaluate_int("2 + default_enis * 3 - -1", variables, 2, &value, &err), 0);
    assert_int_equal(value, 15);
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_int_equal(cel_evaluate_int(wrong[i], variables, 2, &value, &err), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_expressions_have_the_value_that_c_gives_them),
        cmocka_unit_test(precedence_and_mistakes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
