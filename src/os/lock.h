/* Holds a mutex for the rest of a block. */
#ifndef OS_LOCK_H
#define OS_LOCK_H

#include <pthread.h>

static inline void lock_release(pthread_mutex_t *const *held)
{
    pthread_mutex_unlock(*held);
}

/* Locks now, and unlocks when the block is left, after a return value is computed. */
#define SCOPED_LOCK(mutex)                                                                     \
    __attribute__((cleanup(lock_release), unused)) pthread_mutex_t *const held_lock = (mutex); \
    pthread_mutex_lock(held_lock)

#endif
