/* The test mode: one thread is every pool's guest, a seed chooses among runnable tasks, and the clock jumps.
 */
#pragma once

#include "runtime/task/context.h"

struct simulation {
    weft_runtime *runtime;
    int64_t now_ns;
    uint64_t deadlocks;
    char *report; /* of the first; from the system's allocator */
};

/* Makes this the simulation's thread, until simulation_free. Returns NULL if memory is short. */
struct simulation *simulation_new(weft_runtime *rt);
void simulation_free(struct simulation *simulation);

/* Polls one task of this thread's simulation; or if none can run, moves the clock on, at most to the
 * deadline. Returns false if it had to break a deadlock instead. The waiter, which may be NULL, is the task
 * or host that is blocked meanwhile. */
bool simulation_step(weft_task *waiter, const _Atomic uint32_t *stop, int64_t deadline_ns);

/* Steps until the flag is set, the deadline is reached, or a step returns false. */
bool simulation_run(weft_task *waiter, const _Atomic uint32_t *stop, int64_t deadline_ns);

static inline uint64_t simulation_deadlocks(void) {
    return context.simulation ? context.simulation->deadlocks : 0;
}
