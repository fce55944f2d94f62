/* Threads and their locks. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/memory.h"

/* As with memory, the process exits if it cannot have one. top shows 15 letters of the name. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *context);
/* Waits for a signal, or until the deadline. */
void thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ms);

static inline void thread_unlock(pthread_mutex_t *const *lock)
{
    pthread_mutex_unlock(*lock);
}

/* Holds the mutex to the end of the block. */
#define HOLD(mutex)                                                                                \
    pthread_mutex_lock(mutex);                                                                     \
    AUTO(thread_unlock) __attribute__((unused)) pthread_mutex_t *const held_mutex = (mutex)
