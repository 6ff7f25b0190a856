#include "runtime/base/lock.h"

#include "runtime/base/duration.h"

enum { FIRST_PAUSE = 8, LONGEST_PAUSE = 256, LOOKS = 12, UNFENCED_SLEEP_NS = 1000000 };

_Alignas(CACHE_LINE) atomic_uint lock_sleepers = 1;
static atomic_bool releases_may_be_plain;

__attribute__((constructor)) static void allow_plain_releases(void) {
    if (!fence_prepare()) return;
    atomic_store(&releases_may_be_plain, true);
    atomic_fetch_sub(&lock_sleepers, 1);
}

void lock_forget_sleepers(void) {
    atomic_store(&lock_sleepers, atomic_load(&releases_may_be_plain) ? 0 : 1);
}

/* The pauses double, so that a holder who comes straight back keeps the cache line for a while. */
static bool spin_for(struct lock *lock) {
    for (int look = 0, pause = FIRST_PAUSE; look < LOOKS; look++, pause = min(2 * pause, LONGEST_PAUSE)) {
        for (int i = 0; i < pause; i++) cpu_relax();
        if (atomic_load(&lock->word) == LOCK_FREE && lock_try(lock)) return true;
    }
    return false;
}

/* If the fence is refused, a release that is under way may not wake this thread, so it has to look again. */
void lock_acquire_contended(struct lock *lock) {
    if (spin_for(lock)) return;
    atomic_fetch_add(&lock_sleepers, 1);
    bool will_be_woken = !atomic_load(&releases_may_be_plain) || fence_heavy();
    while (atomic_exchange(&lock->word, LOCK_HAS_SLEEPERS) != LOCK_FREE)
        futex_wait(&lock->word, LOCK_HAS_SLEEPERS,
                   will_be_woken ? INT64_MAX : system_now() + UNFENCED_SLEEP_NS);
    atomic_fetch_sub(&lock_sleepers, 1);
}

void lock_release_among_sleepers(struct lock *lock) {
    if (atomic_exchange(&lock->word, LOCK_FREE) == LOCK_HAS_SLEEPERS) futex_wake(&lock->word, 1);
}
