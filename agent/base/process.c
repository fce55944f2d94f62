#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define OUTPUT_LIMIT ((size_t)64 << 20)
#define ERRORS_KEPT ((size_t)16 << 10)
#define MESSAGE_TAIL 600
/* A process that is stuck inside a driver outlives SIGKILL. */
#define KILL_PATIENCE_MS SECOND_MS

char *process_find(const char *name)
{
    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? xstrdup(name) : NULL;

    AUTO_LIST StringList folders = {0};
    list_split(&folders, getenv("PATH"), ":");
    list_split(&folders, SYSTEM_PATH, ":");
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *path = path_under(folders.items[i], name);
        if (access(path, X_OK) == 0 && !file_is_directory(path))
            return TAKE(path);
    }
    return NULL;
}

bool process_exists(pid_t pid)
{
    return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

const char *process_self(void)
{
    /* The link still leads to this very program after an upgrade has replaced its file. */
    return "/proc/self/exe";
}

static void merge_environment(const char *const *overrides, StringList *ret)
{
    for (char **entry = environ; *entry; entry++) {
        size_t name_size = strcspn(*entry, "=") + 1;
        /* A child that can notify systemd could report our readiness for us. */
        bool keep = !text_after(*entry, "NOTIFY_SOCKET=");
        for (const char *const *other = overrides; keep && other && *other; other++)
            keep = strncmp(*entry, *other, name_size) != 0;
        if (keep)
            list_add(ret, *entry);
    }
    for (; overrides && *overrides; overrides++)
        list_add(ret, *overrides);
}

/* streams are the child's descriptors 0 to 2. */
static int spawn(const char *const argv[], const char *const environment[], const int streams[3],
                 Child *child, Error *err)
{
    AUTO_FREE char *path = process_find(argv[0]);
    if (!path)
        return error_set(err, -ENOENT, "the program %s is not installed", argv[0]);

    AUTO_LIST StringList variables = {0};
    merge_environment(environment, &variables);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);

    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETSIGMASK);

    int r = posix_spawn(&child->pid, path, &actions, &attributes, (char *const *)argv,
                        variables.items ? variables.items : (char *const[]){NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (r != 0)
        return error_errno(err, -r, "start %s", argv[0]);

    child->exit_fd = (int)syscall(SYS_pidfd_open, child->pid, 0);
    if (child->exit_fd < 0) {
        (void)error_errno(err, -errno, "follow %s", argv[0]);
        (void)kill(-child->pid, SIGKILL);
        (void)waitpid(child->pid, NULL, 0);
        return error_fix(err, "use Linux 5.3 or later");
    }
    return 0;
}

/* ret[0], our end, does not block. */
static int open_pipe(int ret[2], Error *err)
{
    if (pipe2(ret, O_CLOEXEC) < 0 || fcntl(ret[0], F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, -errno, "make a pipe");
    return 0;
}

static void close_pipe(int (*ends)[2])
{
    close_ref(&(*ends)[0]);
    close_ref(&(*ends)[1]);
}

/* A file in memory, so that a child which never reads its input cannot block us. */
static int open_input(const char *input, Error *err)
{
    AUTO_CLOSE int fd =
        input ? memfd_create("input", MFD_CLOEXEC) : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fd < 0 ||
        (input && (file_write_all(fd, input, strlen(input)) < 0 || lseek(fd, 0, SEEK_SET) < 0)))
        return error_errno(err, -errno, "prepare a program's input");
    return take_fd(&fd);
}

int process_start(const char *const argv[], const char *const environment[], Child *ret, Error *err)
{
    AUTO(close_pipe) int output[2] = {-1, -1};
    AUTO_CLOSE int input = open_input(NULL, err);

    if (input < 0 || open_pipe(output, err) < 0 ||
        spawn(argv, environment, (int[]){input, output[1], STDERR_FILENO}, ret, err) < 0)
        return error_code(err);
    ret->output_fd = take_fd(&output[0]);
    return 0;
}

static bool has_ended(const Child *child, int64_t deadline_ms)
{
    struct pollfd watched = {.fd = child->exit_fd, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&watched, 1, clock_left_ms(deadline_ms))) > 0;
}

/* Returns false if the child had to be killed. */
static bool reap(Child *child, int64_t deadline_ms, int *ret_wait_status)
{
    bool in_time = has_ended(child, deadline_ms);

    if (!in_time) {
        (void)kill(-child->pid, SIGKILL);
        (void)has_ended(child, clock_now_ms() + KILL_PATIENCE_MS);
    }
    *ret_wait_status = W_EXITCODE(0, SIGKILL);
    (void)waitpid(child->pid, ret_wait_status, WNOHANG);
    close_ref(&child->exit_fd);
    close_ref(&child->output_fd);
    *child = (Child){.exit_fd = -1, .output_fd = -1};
    return in_time;
}

int process_finish(Child *child, int64_t deadline_ms)
{
    int status;
    if (child->pid <= 0 || !reap(child, deadline_ms, &status) || !WIFEXITED(status))
        return -1;
    return WEXITSTATUS(status);
}

/* Takes what the pipe holds now, keeping the last bytes. Returns false at its end. */
static bool drain(int fd, Buffer *buffer, size_t kept)
{
    /* A pipe holds 16 pages, of any size, or what its writer has asked for. */
    int held = 0;
    (void)ioctl(fd, FIONREAD, &held);
    AUTO_FREE char *chunk = xmalloc((size_t)held + 1);
    ssize_t size = TEMP_FAILURE_RETRY(read(fd, chunk, (size_t)held + 1));

    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    buffer_append(buffer, chunk, (size_t)size);
    if (buffer->size > 2 * kept) {
        memmove(buffer->data, buffer->data + buffer->size - kept, kept + 1);
        buffer->size = kept;
    }
    return true;
}

/* Ends with the child, not with its pipes, which a daemon that it started may hold open. */
static void collect(const Command *command, const Child *child, const int pipes[2], Buffer *output,
                    Buffer *errors)
{
    struct pollfd watched[] = {
        {.fd = pipes[0], .events = POLLIN},
        {.fd = pipes[1], .events = POLLIN},
        {.fd = child->exit_fd, .events = POLLIN},
    };

    while (clock_left_ms(command->deadline_ms) > 0 && !watched[2].revents) {
        if (poll(watched, ARRAY_SIZE(watched), clock_left_ms(command->deadline_ms)) < 0)
            continue;
        /* One read empties a pipe, so nothing that the child wrote is left behind. */
        if (!drain(pipes[0], output, command->output ? OUTPUT_LIMIT : ERRORS_KEPT))
            watched[0].fd = -1;
        if (!drain(pipes[1], errors, ERRORS_KEPT))
            watched[1].fd = -1;
    }
}

static int describe_failure(const char *program, bool in_time, int status, const Buffer *said,
                            Error *err)
{
    size_t skipped = said->size > MESSAGE_TAIL ? said->size - MESSAGE_TAIL : 0;
    AUTO_FREE char *tail = text_one_line(xstrdup(buffer_text(said) + skipped));
    const char *separator = *tail ? ": " : "";

    if (!in_time)
        return error_set(err, -ETIMEDOUT, "%s did not end in time%s%s", program, separator, tail);
    if (!WIFEXITED(status))
        return error_set(err, -EIO, "%s died of signal %d%s%s", program, WTERMSIG(status),
                         separator, tail);
    return error_set(err, -EIO, "%s exited with %d%s%s", program, WEXITSTATUS(status), separator,
                     tail);
}

int process_run(const Command *command, Error *err)
{
    AUTO(close_pipe) int output[2] = {-1, -1};
    AUTO(close_pipe) int errors[2] = {-1, -1};
    AUTO_CLOSE int input = open_input(command->input, err);
    Child child = {.exit_fd = -1, .output_fd = -1};

    if (command->ret_status)
        *command->ret_status = -1;
    if (input < 0 || open_pipe(output, err) < 0 || open_pipe(errors, err) < 0 ||
        spawn(command->argv, command->environment, (int[]){input, output[1], errors[1]}, &child,
              err) < 0)
        return error_code(err);

    AUTO_BUFFER Buffer own_output = {0}, own_errors = {0};
    Buffer *printed = command->output ? command->output : &own_output;
    Buffer *complained = command->errors ? command->errors : &own_errors;
    collect(command, &child, (int[]){output[0], errors[0]}, printed, complained);

    int status;
    bool in_time = reap(&child, command->deadline_ms, &status);
    if (command->ret_status && in_time && WIFEXITED(status))
        *command->ret_status = WEXITSTATUS(status);
    if (in_time && status == 0)
        return 0;

    bool is_self = text_equal(command->argv[0], process_self()) && command->argv[1];
    return describe_failure(command->argv[is_self ? 1 : 0], in_time, status,
                            complained->size > 0 ? complained : printed, err);
}

int process_run_argv(const char *const argv[], int64_t deadline_ms, Error *err)
{
    return process_run(&(Command){.argv = argv, .deadline_ms = deadline_ms}, err);
}
