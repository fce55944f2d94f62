#include "nvidia/dnf_hold.h"
#include "unit.h"

static void the_hold_joins_the_excludes_that_count_and_leaves_the_rest(void **state)
{
    /* Before; with the hold, whose middle is a star; and without it, if not as before. */
    static const char *const cases[][3] = {
        {"[main]\nbest=True\n", "[main]\nexcludepkgs=kmod*nvidia\nbest=True\n"},
        {"[main]\nexcludepkgs = a,\n  b\n", "[main]\nexcludepkgs = kmod*nvidia a,\n  b\n"},
        {"[main]\nexcludepkgs=a\nexcludepkgs=b",
         "[main]\nexcludepkgs=a\nexcludepkgs=kmod*nvidia b"},
        {"[main]\n#excludepkgs=a\n[own]\nexcludepkgs=b\n",
         "[main]\nexcludepkgs=kmod*nvidia\n#excludepkgs=a\n[own]\nexcludepkgs=b\n"},
        {"[main]", "[main]\nexcludepkgs=kmod*nvidia\n", "[main]\n"},
        {"", "[main]\nexcludepkgs=kmod*nvidia\n", "[main]\n"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *held = dnf_hold_add(cases[i][0]);
        AUTO_FREE char *again = dnf_hold_add(held);
        AUTO_FREE char *lifted = dnf_hold_remove(held);
        const char *star = strchr(cases[i][1], '*');
        assert_memory_equal(held, cases[i][1], (size_t)(star - cases[i][1]));
        assert_true(text_ends_with(held, star + 1));
        assert_string_equal(again, held);
        assert_string_equal(lifted, cases[i][2] ? cases[i][2] : cases[i][0]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hold_joins_the_excludes_that_count_and_leaves_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
