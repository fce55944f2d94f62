#include "net/pace.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

/* What a connection is expected to carry until some have been measured. */
#define FIRST_RATE 4000000
#define LAG_DIVISOR 4
/* Of a smaller reply, the time says more about the latency than about the rate. */
#define MEASURABLE_SIZE (1 << 20)
#define FIRST_PROBE_INTERVAL 8
#define LONGEST_PROBE_INTERVAL 256

Pace pace_new(int ceiling)
{
    Pace pace = {ceiling, .ceiling = ceiling, .tolerated = ceiling,
                 .pause = {NO_DEADLINE, .first_pause_ms = 50, .longest_pause_ms = 2 * SECOND_MS}};
    for (size_t i = 0; i < PACE_SAMPLE_COUNT; i++)
        pace.rates[i] = FIRST_RATE;
    return pace;
}

void pace_note_serving(Pace *pace)
{
    pace->serving++;
    pace->most_served = MAX(pace->most_served, pace->serving);
}

void pace_note_refusal(Pace *pace, Refusal refusal, int64_t now_ms)
{
    bool is_news = refusal.generation == pace->generation;
    int64_t pause_ms = refusal.asked_pause_ms + (is_news ? retry_next_pause_ms(&pace->pause) : 0);
    pace->paused_until_ms = MAX(pace->paused_until_ms, now_ms + pause_ms);
    if (!is_news)
        return;

    /* A host that serves nobody is down, which says nothing of what it allows. */
    if (pace->serving > 0 && (refusal.is_throttle || pace->limit > pace->most_served)) {
        pace->tolerated = refusal.is_throttle ? pace->serving : pace->most_served;
        pace->probe_interval =
            MIN(MAX(2 * pace->probe_interval, FIRST_PROBE_INTERVAL), LONGEST_PROBE_INTERVAL);
    } else {
        pace->probe_interval /= 2;
    }
    pace->generation++;
    pace->successes = 0;
    pace->most_served = pace->serving;
    pace->limit = MAX(1, MIN(pace->limit / 2, pace->serving));
}

void pace_note_success(Pace *pace)
{
    pace->pause.attempts = 0;
    if (pace->limit == pace->ceiling ||
        (pace->limit >= pace->tolerated && ++pace->successes < pace->probe_interval))
        return;
    if (pace->limit > pace->tolerated)
        pace->probe_interval /= 2;
    pace->successes = 0;
    pace->limit++;
}

void pace_note_rate(Pace *pace, int64_t bytes, int64_t elapsed_ms)
{
    if (bytes < MEASURABLE_SIZE && elapsed_ms < SECOND_MS)
        return;
    memmove(pace->rates + 1, pace->rates, sizeof(pace->rates) - sizeof(pace->rates[0]));
    pace->rates[0] = bytes * SECOND_MS / MAX(elapsed_ms, 1);
}

/* It lags if most of the last requests were several times as fast. */
bool pace_is_lagging(const Pace *pace, int64_t got, int64_t elapsed_ms)
{
    int64_t rate = got * SECOND_MS / MAX(elapsed_ms, 1);
    int much_faster = 0;
    for (size_t i = 0; i < PACE_SAMPLE_COUNT; i++)
        much_faster += pace->rates[i] > rate * LAG_DIVISOR;
    return much_faster > PACE_SAMPLE_COUNT / 2;
}
