#include "unit.h"

#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"

/* What a pipe holds by default where pages have 64 KiB. */
#define PIPE_SIZE (1 << 20)

/* The test's own process is held still until the pipe is full and its writer gone. */
static int fill_pipe_and_exit(void)
{
    static char text[PIPE_SIZE];
    pid_t reader = getppid(), writer = getpid();
    memset(text, 'x', sizeof(text));
    if (fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_SIZE) < 0 || kill(reader, SIGSTOP) < 0)
        return EXIT_FAILURE;
    if (fork() == 0) {
        while (getppid() == writer)
            clock_sleep_ms(1);
        _exit(kill(reader, SIGCONT));
    }
    _exit(file_write_all(STDOUT_FILENO, text, sizeof(text)) < 0);
}

static void a_large_pipe_is_read_whole(void **state)
{
    AUTO_BUFFER Buffer output = {0};
    Error err = {0};
    (void)state;
    Command command = {ARGV(process_self(), "write"), .output = &output,
                       .deadline_ms = clock_now_ms() + MINUTE_MS};
    assert_int_equal(process_run(&command, &err), 0);
    assert_int_equal(output.size, PIPE_SIZE);
}

static void a_daemon_that_keeps_writing_is_not_waited_for(void **state)
{
    Error err = {0};
    (void)state;
    assert_int_equal(process_run_argv(ARGV("sh", "-c", "yes & sleep 0.1"), NO_DEADLINE, &err), 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return fill_pipe_and_exit();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_pipe_is_read_whole),
        cmocka_unit_test(a_daemon_that_keeps_writing_is_not_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
