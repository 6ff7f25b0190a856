#include "runtime/scheduler/idle.h"

enum { WORD_BITS = 64 };

static uint64_t bit_of(unsigned worker) {
    return (uint64_t)1 << worker % WORD_BITS;
}

/* The lowest goes first, so that a light load keeps the same few workers warm. */
int idle_pick(struct idle *idle) {
    int worker = -1;
    lock_acquire(&idle->lock);
    if (idle_wants_wake(idle)) {
        int word = 0;
        while (!idle->parked[word]) word++;
        worker = word * WORD_BITS + __builtin_ctzll(idle->parked[word]);
        idle->parked[word] &= ~bit_of((unsigned)worker);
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
