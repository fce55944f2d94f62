#include "image/turns.h"

#include "base/clock.h"
#include "base/thread.h"

#define CANCEL_LOOK_MS 200

static void leave_queue(Turns *turns, const Turn *turn)
{
    Turn **place = &turns->queue;
    while (*place && *place != turn)
        place = &(*place)->next;
    if (*place)
        *place = turn->next;
}

static void join_queue(Turns *turns, Turn *turn)
{
    leave_queue(turns, turn);
    Turn **place = &turns->queue;
    while (*place && (*place)->rank <= turn->rank)
        place = &(*place)->next;
    turn->next = *place;
    *place = turn;
}

static bool may_begin(const Turns *turns, const Turn *turn)
{
    return turn->is_alone ? turns->running == 0 && turns->queue == turn : !turns->queue;
}

bool turn_begin(Turns *turns, Turn *turn, int64_t deadline_ms, const atomic_bool *cancelled)
{
    HOLD(&turns->lock);
    if (turn->is_alone)
        join_queue(turns, turn);
    while (!may_begin(turns, turn) && clock_left_ms(deadline_ms) > 0 && !*cancelled)
        thread_wait(&turns->changed, &turns->lock, clock_within(CANCEL_LOOK_MS, deadline_ms));
    bool is_in_turn = may_begin(turns, turn);
    turn->began_in_company = turns->running++ > 0;
    turn->number = ++turns->begun;
    return is_in_turn;
}

bool turn_has_had_company(Turns *turns, const Turn *turn)
{
    HOLD(&turns->lock);
    return turn->began_in_company || turns->begun != turn->number;
}

void turn_end(Turns *turns, Turn *turn, bool again_alone, int64_t rank)
{
    HOLD(&turns->lock);
    turn->is_alone = again_alone;
    turn->rank = rank;
    if (turn->is_alone)
        join_queue(turns, turn);
    else
        leave_queue(turns, turn);
    turns->running--;
    pthread_cond_broadcast(&turns->changed);
}
