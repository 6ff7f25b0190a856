#include "runtime/scheduler/crowding.h"

#include "runtime/runtime.h"

#include <sched.h>

/* The span doubles while each try meets the same, so that chance costs little and a full machine is seldom
 * tried. */
enum { SHORTEST_SPAN_NS = 4000000, LONGEST_SPAN_NS = 128000000 };

/* Guests do not count, since they watch no descriptor. A worker that parks has been counted out before it
 * asks. */
static unsigned count_awake(const weft_pool *pool) {
    return pool->worker_count - idle_count_parked(&pool->idle);
}

/* Relaxed: pairs with nothing. */
void crowding_note_call(struct worker *worker) {
    atomic_store_explicit(&worker->pool->crowding.caller, sched_getcpu() + 1, memory_order_relaxed);
}

/* Without the watch, a task that is left behind a slow one would stay there. */
void crowding_note_arrival(struct worker *worker) {
    weft_pool *pool = worker->pool;
    struct crowding *crowding = &pool->crowding;
    int caller = atomic_load(&crowding->caller) ? atomic_exchange(&crowding->caller, 0) : 0;
    unsigned others = count_awake(pool) - 1;
    if (!caller || caller != sched_getcpu() + 1 || !others || pool->runtime->options.no_rescue) return;
    int64_t now_ns = atomic_load(&worker->tick_start_ns), span_ns = atomic_load(&crowding->span_ns);
    bool is_again = now_ns < atomic_load(&crowding->until_ns) + span_ns;
    span_ns = is_again ? min(2 * span_ns, LONGEST_SPAN_NS) : SHORTEST_SPAN_NS;
    atomic_store(&crowding->room, others);
    atomic_store(&crowding->span_ns, span_ns);
    atomic_store(&crowding->until_ns, now_ns + span_ns);
}

/* An urgent task is worth a turn on a full core. */
bool crowding_is_full(const struct worker *worker, int64_t now_ns) {
    const weft_pool *pool = worker->pool;
    return now_ns < atomic_load(&pool->crowding.until_ns) &&
           count_awake(pool) >= atomic_load(&pool->crowding.room) &&
           !(atomic_load(&pool->alerts) & ALERT_PRIORITIES);
}
