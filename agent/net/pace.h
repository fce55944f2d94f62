/* How hard one host may be pressed, and how fast its connections usually are. No I/O. */
#pragma once

#include "base/retry.h"

#define PACE_SAMPLE_COUNT 9

typedef struct Pace {
    int limit;       /* of connections */
    int busy;        /* connections with a request under way */
    int serving;     /* those of them that the host has begun to answer */
    int most_served; /* at once, since the last cut */
    int64_t paused_until_ms;
    unsigned generation; /* counts the cuts, so that one burst of refusals makes one */
    int ceiling;
    int tolerated;      /* the most that it served before that */
    int probe_interval; /* ranges between two tries of one more than that */
    int successes;
    Retry pause;
    int64_t rates[PACE_SAMPLE_COUNT]; /* in bytes a second, the newest first */
} Pace;

typedef struct Refusal {
    unsigned generation; /* the pace's, when the request was sent */
    int64_t asked_pause_ms;
    bool is_throttle; /* it says so; any other may be a chance error */
} Refusal;

Pace pace_new(int ceiling);
void pace_note_serving(Pace *pace);
void pace_note_refusal(Pace *pace, Refusal refusal, int64_t now_ms);
void pace_note_success(Pace *pace);
void pace_note_rate(Pace *pace, int64_t bytes, int64_t elapsed_ms);

/* Whether a request that has got so many bytes is better made anew. */
bool pace_is_lagging(const Pace *pace, int64_t got, int64_t elapsed_ms);
