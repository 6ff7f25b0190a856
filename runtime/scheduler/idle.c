#include "runtime/scheduler/idle.h"

enum { WORD_BITS = 64 };

static uint64_t bit_of(unsigned worker) {
    return (uint64_t)1 << worker % WORD_BITS;
}

/* Under the lock. The lowest goes first, so that a light load keeps the same few workers warm; but the
 * lookout goes last, so that descriptors are still watched meanwhile. */
static unsigned choose_parked(const struct idle *idle) {
    unsigned lookout = atomic_load(&idle->lookout) - 1;
    bool is_alone = idle_count_parked(idle) == 1;
    for (unsigned word = 0;; word++) {
        uint64_t choices = idle->parked[word];
        if (!is_alone && lookout / WORD_BITS == word) choices &= ~bit_of(lookout);
        if (choices) return word * WORD_BITS + (unsigned)__builtin_ctzll(choices);
    }
}

int idle_pick(struct idle *idle) {
    int worker = -1;
    lock_acquire(&idle->lock);
    if (idle_wants_wake(idle)) {
        worker = (int)choose_parked(idle);
        idle->parked[worker / WORD_BITS] &= ~bit_of((unsigned)worker);
        atomic_fetch_sub(&idle->counts, IDLE_PARKED - IDLE_SEARCHING);
    }
    lock_release(&idle->lock);
    return worker;
}

bool idle_begin_search(struct idle *idle, unsigned worker_count) {
    if (atomic_load(&idle->counts) % IDLE_PARKED * 2 >= worker_count) return false;
    atomic_fetch_add(&idle->counts, IDLE_SEARCHING);
    return true;
}

bool idle_end_search(struct idle *idle) {
    return atomic_fetch_sub(&idle->counts, IDLE_SEARCHING) % IDLE_PARKED == 1;
}

void idle_enter(struct idle *idle, unsigned worker, bool was_searching) {
    lock_acquire(&idle->lock);
    idle->parked[worker / WORD_BITS] |= bit_of(worker);
    atomic_fetch_add(&idle->counts, IDLE_PARKED - (was_searching ? IDLE_SEARCHING : 0));
    lock_release(&idle->lock);
}

bool idle_leave(struct idle *idle, unsigned worker) {
    lock_acquire(&idle->lock);
    bool picked = !(idle->parked[worker / WORD_BITS] & bit_of(worker));
    if (!picked) {
        idle->parked[worker / WORD_BITS] &= ~bit_of(worker);
        atomic_fetch_sub(&idle->counts, IDLE_PARKED);
    }
    lock_release(&idle->lock);
    return picked;
}
