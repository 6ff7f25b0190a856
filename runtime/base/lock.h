/* A lock of one word for short sections, never held across user code. Zero is unlocked.
 *
 * A pthread mutex would take 40 bytes of every stream and channel, and does not spin. This one may be freed
 * by whoever acquires it next, even while the previous holder is still inside lock_release.
 *
 * A release must not miss a thread that has just gone to sleep, which as a rule takes a read-modify-write,
 * and so half of what the lock costs. But threads sleep here only when a holder has lost its core. So while
 * none in the process does, a release is a plain store, and the rare sleeper pays instead:
 *
 *   who releases:   store the word      light fence     read the count of sleepers
 *   who sleeps:     raise that count    heavy fence     read the word */
#pragma once

#include "runtime/base/compiler.h"
#include "runtime/base/fence.h"
#include "runtime/base/futex.h"

#include <stdbool.h>

enum { LOCK_FREE, LOCK_HELD, LOCK_HAS_SLEEPERS };

struct lock {
    _Atomic uint32_t word;
};

/* On any lock. One more, for good, where there is no heavy fence. */
extern atomic_uint lock_sleepers __attribute__((visibility("hidden")));

/* For a forked child, which has none of the threads that slept. */
void lock_forget_sleepers(void);

void lock_acquire_contended(struct lock *lock);
void lock_release_among_sleepers(struct lock *lock);

static inline bool lock_try(struct lock *lock) {
    uint32_t expected = LOCK_FREE;
    return atomic_compare_exchange_strong(&lock->word, &expected, LOCK_HELD);
}

static inline void lock_acquire(struct lock *lock) {
    if (unlikely(!lock_try(lock))) lock_acquire_contended(lock);
}

/* Release: pairs with whatever takes the lock next. The fence, and the relaxed loads around it, pair with the
 * heavy fence in lock.c. So this is no barrier between what was stored under the lock and later loads. */
static inline void lock_release(struct lock *lock) {
    if (unlikely(atomic_load_explicit(&lock_sleepers, memory_order_relaxed))) {
        lock_release_among_sleepers(lock);
        return;
    }
    atomic_store_explicit(&lock->word, LOCK_FREE, memory_order_release);
    fence_light();
    if (unlikely(atomic_load_explicit(&lock_sleepers, memory_order_relaxed))) futex_wake(&lock->word, 1);
}
