/* Backoff with jitter, so that many nodes do not retry in step. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Retry {
    int64_t deadline_ms;
    int64_t patience_ms;    /* from the first failure, however late that comes; 0 means no limit */
    int64_t first_pause_ms; /* 0 means 100 ms */
    int64_t longest_pause_ms; /* 0 means 20 s */
    int max_attempts;         /* 0 means until the deadline */
    int attempts;             /* failed so far */
    int64_t asked_pause_ms;   /* from a Retry-After header; holds for the next pause only */
} Retry;

/* Counts a failed attempt and gives the pause before the next, or -1 if none is left. */
int64_t retry_next_pause_ms(Retry *retry);
/* Sleeps for that pause. Returns false if the caller should give up. */
bool retry_wait(Retry *retry);

/* For an event loop: when something that has failed, or has just been done, may be tried again. */
typedef struct Backoff {
    Retry retry;
    int64_t next_ms;
} Backoff;

void backoff_reset(Backoff *backoff);
/* The pause grows to 10 seconds. */
void backoff_slow_down(Backoff *backoff);
/* If not, lowers *wake_ms to when it will. */
bool backoff_allows(const Backoff *backoff, int64_t *wake_ms);
