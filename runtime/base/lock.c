#include "runtime/base/lock.h"

enum { FIRST_PAUSE = 32, LONGEST_PAUSE = 256 };

/* The pauses double, so that a holder who comes straight back keeps the cache line for a while. */
void lock_acquire_contended(struct lock *lock) {
    for (int pause = FIRST_PAUSE; pause <= LONGEST_PAUSE; pause *= 2) {
        for (int i = 0; i < pause; i++) cpu_relax();
        if (atomic_load(&lock->word) == LOCK_FREE && lock_try(lock)) return;
    }
    while (atomic_exchange(&lock->word, LOCK_HAS_SLEEPERS) != LOCK_FREE)
        futex_wait(&lock->word, LOCK_HAS_SLEEPERS, INT64_MAX);
}
