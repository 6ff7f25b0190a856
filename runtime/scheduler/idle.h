/* Which of a pool's workers are parked, and how many are searching for work.
 *
 * No wakeup is lost because two sides each write, then read what the other writes, all seq_cst:
 *
 *   who makes work:   push the task             then read the counts     (pool_notify)
 *   who stops looking: change the counts         then read every queue    (park.c)
 *
 * One of the two sees the other. The first side wakes nobody while a worker searches, since that worker will
 * come to the second side; the second calls pool_notify if it sees work, and may so wake itself.
 *
 * Rejected: waking a worker for every task, which wakes a herd for work that one could do; and parking with a
 * timeout for safety, which turns a lost wakeup into a latency that nobody can explain. */
#pragma once

#include "runtime/base/lock.h"

struct idle {
    _Alignas(CACHE_LINE) _Atomic uint32_t counts; /* parked workers above, searching ones below */
    struct lock lock;                             /* for parked, and the count that goes with it */
    uint64_t *parked;                             /* a bit for each worker */
    atomic_uint lookout; /* one more than the index of the worker that sleeps in the poller, or 0 */
};

enum { IDLE_SEARCHING = 1, IDLE_PARKED = 1 << 16 };

static inline unsigned idle_count_parked(const struct idle *idle) {
    return atomic_load(&idle->counts) / IDLE_PARKED;
}

static inline bool idle_wants_wake(const struct idle *idle) {
    uint32_t counts = atomic_load(&idle->counts);
    return counts % IDLE_PARKED == 0 && counts != 0;
}

/* Returns a parked worker, which now counts as searching and must be unparked; or -1 if none is wanted. */
int idle_pick(struct idle *idle);

/* At most half of the workers search, since more would only contend. */
bool idle_begin_search(struct idle *idle, unsigned worker_count);

/* Returns true for the last searcher. */
bool idle_end_search(struct idle *idle);

void idle_enter(struct idle *idle, unsigned worker, bool was_searching);

/* Returns true if the worker was picked meanwhile, and so counts as searching. */
bool idle_leave(struct idle *idle, unsigned worker);

/* While the poller is active, a worker that parks tries to become the lookout, who sleeps in that; on a
 * crowded machine only if few others are awake. So one of them is there, or else one is awake. A lookout that
 * wakes does not call another to its place, which would be a second wakeup for each request of a quiet
 * server. */
static inline bool idle_claim_lookout(struct idle *idle, unsigned worker) {
    unsigned nobody = 0;
    return atomic_compare_exchange_strong(&idle->lookout, &nobody, worker + 1);
}

static inline void idle_resign_lookout(struct idle *idle) {
    atomic_store(&idle->lookout, 0);
}

static inline bool idle_has_lookout(const struct idle *idle) {
    return atomic_load(&idle->lookout);
}
