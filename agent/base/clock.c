#include "base/clock.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"

/* Far beyond any timeout, and small enough to add to the clock. */

int64_t clock_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int clock_left_ms(int64_t deadline_ms)
{
    int64_t left_ms = deadline_ms - clock_now_ms();
    if (left_ms < 0)
        return 0;
    return left_ms > INT_MAX ? INT_MAX : (int)left_ms;
}

int64_t clock_within(int64_t timeout_ms, int64_t deadline_ms)
{
    int64_t now_ms = clock_now_ms();
    return timeout_ms < deadline_ms - now_ms ? now_ms + timeout_ms : deadline_ms;
}

void clock_wake_by(int64_t *wake_ms, int64_t time_ms)
{
    if (time_ms < *wake_ms)
        *wake_ms = time_ms;
}

bool clock_has_come(int64_t time_ms, int64_t *wake_ms)
{
    if (clock_now_ms() >= time_ms)
        return true;
    clock_wake_by(wake_ms, time_ms);
    return false;
}

void clock_sleep_ms(int64_t duration_ms)
{
    struct timespec left = {duration_ms / SECOND_MS, duration_ms % SECOND_MS * 1000000};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

void clock_format_utc(time_t when, char ret[CLOCK_TEXT_SIZE])
{
    struct tm parts;
    strftime(ret, CLOCK_TEXT_SIZE, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&when, &parts));
}

bool clock_parse_utc(const char *text, time_t *ret)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;

    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest)
        rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return false;
    *ret = timegm(&parts) - zone.tm_gmtoff;
    return true;
}
