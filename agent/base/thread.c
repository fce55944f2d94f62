#include "base/thread.h"

#include "base/clock.h"
#include "base/log.h"

pthread_t thread_start(const char *name, void *(*run)(void *), void *context)
{
    pthread_t thread;
    int code = pthread_create(&thread, NULL, run, context);
    if (code != 0) {
        Error err = {0};
        (void)error_errno(&err, -code, "start a thread");
        (void)error_fix(&err, "free some memory, or raise the unit's TasksMax");
        log_error(&err);
        _exit(EXIT_FAILURE);
    }
    (void)pthread_setname_np(thread, name);
    return thread;
}

void thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ms)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + (int64_t)clock_left_ms(deadline_ms) * 1000000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    (void)pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}
