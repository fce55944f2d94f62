#include "net/patience.h"

#include "base/log.h"
#include "net/http.h"

Retry patience_new(int64_t deadline_ms, int max_attempts)
{
    return (Retry){deadline_ms, MINUTE_MS, .longest_pause_ms = 4 * SECOND_MS,
                   .max_attempts = max_attempts};
}

bool patience_wait(Retry *retry, const Error *failure, const atomic_bool *stop)
{
    if (!http_error_is_transient(failure->code) || (stop && *stop))
        return false;
    retry->asked_pause_ms = failure->asked_pause_ms;
    int64_t pause_ms = retry_next_pause_ms(retry);
    if (pause_ms < 0)
        return false;
    if (retry->attempts == 1)
        log_warning("%s; trying again", failure->message);
    clock_sleep_ms(pause_ms);
    return true;
}
