#include "base/retry.h"

#include <sys/random.h>

#include "base/clock.h"

/* An attempt with less time than this would time out, and so hide why the others failed. */
#define ATTEMPT_ROOM_MS 250

int64_t retry_next_pause_ms(Retry *retry)
{
    int64_t longest_ms = retry->longest_pause_ms ? retry->longest_pause_ms : 20 * SECOND_MS;
    int64_t pause_ms = retry->first_pause_ms ? retry->first_pause_ms : 100;

    /* Only the first failure can bring the deadline forward. A pause that is asked for comes on
     * top. */
    if (retry->patience_ms > 0)
        retry->deadline_ms =
            clock_within(retry->patience_ms + retry->asked_pause_ms, retry->deadline_ms);
    for (int i = 0; i < retry->attempts && pause_ms < longest_ms; i++)
        pause_ms *= 2;
    if (pause_ms > longest_ms)
        pause_ms = longest_ms;

    /* Early in a boot the kernel may have no entropy yet; the clock then serves. */
    uint32_t noise = (uint32_t)clock_now_ms();
    if (getrandom(&noise, sizeof(noise), GRND_NONBLOCK) < 0)
        noise *= 2654435761U;
    pause_ms += retry->asked_pause_ms - (int64_t)(noise % (pause_ms / 2 + 1));
    retry->asked_pause_ms = 0;

    if (++retry->attempts == retry->max_attempts ||
        pause_ms + ATTEMPT_ROOM_MS >= clock_left_ms(retry->deadline_ms))
        return -1;
    return pause_ms;
}

bool retry_wait(Retry *retry)
{
    int64_t pause_ms = retry_next_pause_ms(retry);

    if (pause_ms < 0)
        return false;
    clock_sleep_ms(pause_ms);
    return true;
}

void backoff_reset(Backoff *backoff)
{
    *backoff = (Backoff){.retry = {.deadline_ms = NO_DEADLINE, .longest_pause_ms = 10 * SECOND_MS}};
}

void backoff_slow_down(Backoff *backoff)
{
    backoff->next_ms = clock_now_ms() + retry_next_pause_ms(&backoff->retry);
}

bool backoff_allows(const Backoff *backoff, int64_t *wake_ms)
{
    return clock_has_come(backoff->next_ms, wake_ms);
}
