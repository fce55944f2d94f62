/* A batch's pulls run side by side, until one finds no room beside the others and must run alone.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Turn {
    bool is_alone;
    int64_t rank; /* of those that wait to be alone, the lowest goes first */
    bool had_company;
    unsigned number;
    struct Turn *next;
} Turn;

/* Zeroed is ready. */
typedef struct Turns {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Turn *queue; /* of those that are alone or wait to be */
    int running;
    unsigned begun;
} Turns;

/* At the deadline, or when cancelled, it waits no longer. */
void turn_begin(Turns *turns, Turn *turn, int64_t deadline_ms, const atomic_bool *cancelled);
/* Sets had_company. With wants_solitude, a turn that had some keeps a place for its next. */
void turn_end(Turns *turns, Turn *turn, bool wants_solitude);
