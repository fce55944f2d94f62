#include <sys/stat.h>

#include "base/clock.h"
#include "base/process.h"
#include "unit.h"

static void same_content_is_left_alone(void **state)
{
    AUTO_FREE char *path = xasprintf("%s/a/b/config.json", (char *)*state);
    struct stat before, after;
    Error err = {0};

    assert_int_equal(file_write_text(path, "{}", 0600, &err), 1);
    assert_int_equal(stat(path, &before), 0);
    assert_int_equal(file_write_text(path, "{}", 0600, &err), 0);
    assert_int_equal(stat(path, &after), 0);
    assert_int_equal(before.st_ino, after.st_ino);
    assert_int_equal(file_write_text(path, "{}", 0644, &err), 1);
}

static void a_failed_write_leaves_nothing_behind(void **state)
{
    AUTO_FREE char *folder = xasprintf("%s/taken/inner", (char *)*state);
    AUTO_FREE char *path = path_parent(folder);
    AUTO_LIST StringList names = {0};
    Error err = {0};

    assert_int_equal(file_make_directory(folder, &err), 0);
    assert_true(file_write_text(path, "text", 0644, &err) < 0);
    assert_contains(err.message, path);
    assert_int_equal(file_list_directory(*state, &names, &err), 0);
    assert_int_equal(names.count, 1);
}

static void a_lock_has_one_holder(void **state)
{
    AUTO_FREE char *path = xasprintf("%s/lock", (char *)*state);
    Error err = {0};
    int first = file_lock(path, NO_DEADLINE, &err);

    assert_true(first >= 0);
    assert_int_equal(file_lock(path, clock_now_ms() + 20, &err), -ETIMEDOUT);
    close(first);
    AUTO_CLOSE int second = file_lock(path, clock_now_ms(), &err);
    assert_true(second >= 0);
}

static void a_program_is_quoted_when_it_fails_and_ended_at_its_deadline(void **state)
{
    Error err = {0};
    (void)state;

    assert_int_equal(process_run_argv(ARGV("sh", "-c", "echo why >&2; exit 3"), NO_DEADLINE, &err),
                     -EIO);
    assert_contains(err.message, "3: why");
    assert_int_equal(process_run_argv(ARGV("sleep", "600"), clock_now_ms() + 50, &err), -ETIMEDOUT);
    assert_int_equal(process_run_argv(ARGV("no-such-program"), NO_DEADLINE, &err), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(same_content_is_left_alone),
        scratch_test(a_failed_write_leaves_nothing_behind),
        scratch_test(a_lock_has_one_holder),
        cmocka_unit_test(a_program_is_quoted_when_it_fails_and_ended_at_its_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
