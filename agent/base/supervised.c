#include "base/supervised.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"

#define LONGEST_PAUSE_MS (30 * SECOND_MS)
/* A child that has lasted this long works, and its next end starts the pauses afresh. */
#define STEADY_MS MINUTE_MS

static void reset_pauses(Supervised *supervised)
{
    supervised->pauses = (Retry){
        .deadline_ms = NO_DEADLINE, .first_pause_ms = 250, .longest_pause_ms = LONGEST_PAUSE_MS};
}

/* One that is stuck in the driver may take any time to go, so its end is news like any other. */
static void kill_child(Supervised *supervised)
{
    if (supervised->child.pid > 0)
        (void)kill(-supervised->child.pid, SIGKILL);
    supervised->is_killed = supervised->child.pid > 0;
}

void supervised_want(Supervised *supervised, const char *const argv[], const char *purpose)
{
    if (text_equal(supervised->purpose, argv ? purpose : NULL))
        return;
    kill_child(supervised);
    text_replace(&supervised->purpose, argv ? purpose : NULL);
    list_clear(&supervised->argv);
    for (const char *const *word = argv; word && *word; word++)
        list_add(&supervised->argv, *word);
    reset_pauses(supervised);
    supervised->has_succeeded = false;
    supervised->next_ms = 0;
    if (!argv)
        supervised->down_since_ms = 0;
}

static void note_down(Supervised *supervised, int64_t since_ms)
{
    if (!supervised->down_since_ms)
        supervised->down_since_ms = since_ms;
}

static void read_lines(Supervised *supervised, StringList *ret)
{
    Buffer *unread = &supervised->unread;
    char chunk[4096];
    ssize_t size = -1;
    while (supervised->child.output_fd >= 0 &&
           (size = read(supervised->child.output_fd, chunk, sizeof(chunk))) > 0)
        buffer_append(unread, chunk, (size_t)size);
    if (size == 0)
        (void)close(take_fd(&supervised->child.output_fd));

    char *last_end = unread->size ? strrchr(unread->data, '\n') : NULL;
    if (!last_end)
        return;
    *last_end = '\0';
    AUTO_FREE char *lines = buffer_take(unread);
    buffer_add(unread, last_end + 1);
    if (ret)
        list_split(ret, lines, "\n");
    if (supervised->silence_limit_ms && !supervised->is_killed) {
        supervised->next_ms = clock_now_ms() + supervised->silence_limit_ms;
        /* A first line proves nothing of the loop that follows it. */
        if (supervised->has_printed)
            supervised->down_since_ms = 0;
        supervised->has_printed = true;
    }
}

static void pause_before_restart(Supervised *supervised, const char *outcome)
{
    int64_t pause_ms = retry_next_pause_ms(&supervised->pauses);
    note_down(supervised, clock_now_ms());
    supervised->next_ms = clock_now_ms() + pause_ms;
    log_warning("%s %s, and is started again in %.1f s", supervised->name, outcome,
                (double)pause_ms / 1000);
}

static void follow_child(Supervised *supervised, StringList *ret_lines)
{
    pid_t pid = supervised->child.pid;
    siginfo_t change = {0};
    (void)waitid(P_PID, (id_t)pid, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
    read_lines(supervised, ret_lines);
    if (clock_now_ms() - supervised->started_ms >= STEADY_MS && !supervised->is_killed) {
        reset_pauses(supervised);
        if (!supervised->silence_limit_ms)
            supervised->down_since_ms = 0;
    }
    if (change.si_code == CLD_STOPPED) {
        /* Unlike a restart, this loses nothing that is queued for it. */
        log_warning("%s was stopped by a signal, and is continued", supervised->name);
        (void)kill(-pid, SIGCONT);
    } else if (change.si_pid) {
        int status = process_finish(&supervised->child, clock_now_ms());
        AUTO_FREE char *outcome =
            xasprintf("%s %d", status < 0 ? "died of signal" : "exited with", change.si_status);
        buffer_clear(&supervised->unread);
        if (supervised->is_killed) {
            supervised->is_killed = false;
        } else if (status == 0 && !supervised->silence_limit_ms) {
            log_info("%s has finished", supervised->name);
            supervised->has_succeeded = true;
            supervised->down_since_ms = 0;
        } else {
            pause_before_restart(supervised, outcome);
        }
    } else if (!supervised->is_killed && clock_left_ms(supervised->next_ms) == 0) {
        kill_child(supervised);
        note_down(supervised, supervised->next_ms - supervised->silence_limit_ms);
        pause_before_restart(supervised, "has fallen silent");
    }
}

static void start_child(Supervised *supervised)
{
    Error err = {0};
    int64_t now_ms = supervised->started_ms = clock_now_ms();
    supervised->has_printed = false;
    if (process_start((const char *const *)supervised->argv.items, NULL, &supervised->child, &err) <
        0) {
        supervised->child = (Child){0};
        log_error(&err);
        pause_before_restart(supervised, "has not started");
    } else if (supervised->silence_limit_ms) {
        supervised->next_ms = now_ms + supervised->silence_limit_ms;
        note_down(supervised, now_ms);
    } else {
        supervised->next_ms = NO_DEADLINE;
    }
}

void supervised_tend(Supervised *supervised, StringList *ret_lines, int64_t *wake_ms)
{
    if (supervised->child.pid > 0)
        follow_child(supervised, ret_lines);
    if (!supervised->purpose || supervised->has_succeeded || supervised->is_killed)
        return;
    if (supervised->child.pid <= 0 && clock_left_ms(supervised->next_ms) == 0)
        start_child(supervised);
    clock_wake_by(wake_ms, supervised->next_ms);
}

void supervised_sources(const Supervised *supervised, struct pollfd ret[SUPERVISED_SOURCE_COUNT])
{
    bool runs = supervised->child.pid > 0;
    ret[0] = (struct pollfd){runs ? supervised->child.exit_fd : -1, .events = POLLIN};
    ret[1] = (struct pollfd){runs ? supervised->child.output_fd : -1, .events = POLLIN};
}

bool supervised_is_down_for(const Supervised *supervised, int64_t limit_ms, int64_t *wake_ms)
{
    return supervised->down_since_ms &&
           clock_has_come(supervised->down_since_ms + limit_ms, wake_ms);
}
