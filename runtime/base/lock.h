/* A lock of one word for short sections, never held across user code. Zero is unlocked.
 *
 * A pthread mutex would take 40 bytes of every stream and channel, and does not spin. This one may be freed
 * by whoever acquires it next, even while the previous holder is still inside lock_release. */
#pragma once

#include "runtime/base/compiler.h"
#include "runtime/base/futex.h"

#include <stdbool.h>

enum { LOCK_FREE, LOCK_HELD, LOCK_HAS_SLEEPERS };

struct lock {
    _Atomic uint32_t word;
};

void lock_acquire_contended(struct lock *lock);

static inline bool lock_try(struct lock *lock) {
    uint32_t expected = LOCK_FREE;
    return atomic_compare_exchange_strong(&lock->word, &expected, LOCK_HELD);
}

static inline void lock_acquire(struct lock *lock) {
    if (unlikely(!lock_try(lock))) lock_acquire_contended(lock);
}

static inline void lock_release(struct lock *lock) {
    if (unlikely(atomic_exchange(&lock->word, LOCK_FREE) == LOCK_HAS_SLEEPERS)) futex_wake(&lock->word, 1);
}
