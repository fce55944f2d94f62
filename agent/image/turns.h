/* A batch's pulls run side by side, until one finds no room beside the others and must run alone.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Turn {
    bool is_alone;
    int64_t rank;
    bool began_in_company;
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

/* At the deadline, or when cancelled, it begins out of turn and returns false. */
bool turn_begin(Turns *turns, Turn *turn, int64_t deadline_ms, const atomic_bool *cancelled);
bool turn_has_had_company(Turns *turns, const Turn *turn);
/* With again_alone it keeps a place for another turn. Of those, the lowest rank goes first. */
void turn_end(Turns *turns, Turn *turn, bool again_alone, int64_t rank);
