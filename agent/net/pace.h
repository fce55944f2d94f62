/* How hard one host may be pressed, and how fast its connections usually are. No I/O. */
#pragma once

#include "base/retry.h"

#define PACE_SAMPLE_COUNT 9

typedef struct Pace {
    int limit;   /* of connections */
    int busy;    /* connections with a request under way */
    int serving; /* those of them that the host has begun to answer */
    int64_t paused_until_ms;
    unsigned generation; /* counts the cuts, so that one burst of refusals makes one */
    int ceiling;
    int tolerated;      /* how many the host was serving when it last refused one */
    int probe_interval; /* ranges between two tries of one more than that */
    int successes;
    Retry pause;
    int64_t rates[PACE_SAMPLE_COUNT]; /* in bytes a second, the newest first */
} Pace;

Pace pace_new(int ceiling);
/* generation is the pace's own from when the refused request was sent. */
void pace_note_refusal(Pace *pace, unsigned generation, int64_t asked_pause_ms, int64_t now_ms);
void pace_note_success(Pace *pace);
void pace_note_rate(Pace *pace, int64_t bytes, int64_t elapsed_ms);

/* Whether a request, which has got some bytes and lacks others, is better made anew. */
bool pace_is_lagging(const Pace *pace, int64_t got, int64_t left, int64_t elapsed_ms);
