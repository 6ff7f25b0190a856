/* What timers cost, and how punctual they are. */
#include "bench.h"

#include <stdatomic.h>

enum { GUARDED_TASKS = 200, GUARDED_YIELDS_EACH = 500, NAPS = 200, SLEEPERS = 10000 };
#define NAP_NS WEFT_US(500)

struct guarded {
    int64_t yields;
};
WEFT_ASYNC(guarded) {
    for (; self->yields < GUARDED_YIELDS_EACH; self->yields++)
        WEFT_TRY(weft_timeout(UNFIRED_NS, weft_yield()));
    WEFT_RETURN(self->yields);
}
WEFT_END

static weft_task *spawn_guarded(void *unused) {
    (void)unused;
    return weft_spawn(WEFT_CO(guarded, .yields = 0));
}

TIMED_WORKLOAD(timeout_unfired) {
    int64_t yields = (int64_t)GUARDED_TASKS * GUARDED_YIELDS_EACH;
    expect(run_fan_out(bench, GUARDED_TASKS, spawn_guarded, NULL), yields);
    return yields;
}

/* Returns how many sleeps ended early. */
struct napper {
    double *lateness_ns;
    int64_t naps, early, due_ns;
};
WEFT_ASYNC(napper) {
    for (; self->naps < NAPS; self->naps++) {
        self->due_ns = weft_now() + NAP_NS;
        WEFT_TRY(weft_sleep(NAP_NS));
        int64_t late_ns = weft_now() - self->due_ns;
        self->lateness_ns[self->naps] = (double)late_ns;
        self->early += late_ns < 0;
    }
    WEFT_RETURN(self->early);
}
WEFT_END

WORKLOAD(sleep_lateness, "ns") {
    double lateness_ns[NAPS];
    expect(run_in_task(bench, WEFT_CO(napper, .lateness_ns = lateness_ns)), 0);
    return percentile(lateness_ns, NAPS, 50);
}

struct sleeper {
    int64_t duration_ns;
    _Atomic int64_t *started;
};
WEFT_ASYNC(sleeper) {
    ++*self->started;
    WEFT_TRY(weft_sleep(self->duration_ns));
}
WEFT_END

/* Puts `count` tasks to sleep at once, then cancels them. Returns how many were cancelled. */
struct dormitory {
    int64_t count;
    weft_task **sleepers;
    _Atomic int64_t *started;
    int64_t joined, cancelled;
};
WEFT_ASYNC(dormitory) {
    for (int64_t i = 0; i < self->count; i++) {
        /* A prime stride scatters the deadlines over a minute, in no helpful order. */
        int64_t duration_ns = UNFIRED_NS + WEFT_MS(i * 7919 % 60000);
        self->sleepers[i] =
            must(weft_spawn(WEFT_CO(sleeper, .duration_ns = duration_ns, .started = self->started)));
    }
    while (*self->started < self->count) WEFT_TRY(weft_yield());
    for (int64_t i = 0; i < self->count; i++) weft_cancel(self->sleepers[i]);
    for (; self->joined < self->count; self->joined++) {
        int64_t result;
        WEFT_AWAIT(result, weft_join(self->sleepers[self->joined]));
        self->cancelled += result == -ECANCELED;
    }
    WEFT_RETURN(self->cancelled);
}
WEFT_END

TIMED_WORKLOAD(sleep_many) {
    int64_t count = bench->argument ? bench->argument : SLEEPERS;
    weft_task **sleepers = must(malloc((size_t)count * sizeof(weft_task *)));
    _Atomic int64_t started = 0;
    expect(run_in_task(bench, WEFT_CO(dormitory, .count = count, .sleepers = sleepers, .started = &started)),
           count);
    free((void *)sleepers);
    return count;
}
