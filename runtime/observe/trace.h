/* The points at which a trace is recorded. When none is, each costs one test of the pool's alerts. */
#pragma once

#include "runtime/base/duration.h"
#include "runtime/scheduler/pool.h"

enum trace_kind { TRACE_POLL, TRACE_PARK, TRACE_STEAL, TRACE_IO };

/* A span from start_ns until now, or with 0 an instant. */
void trace_record(weft_pool *pool, enum trace_kind kind, const char *name, int64_t start_ns, int64_t value);

static inline bool trace_is_on(const weft_pool *pool) {
    return unlikely(atomic_load(&pool->alerts) & ALERT_TRACE);
}

static inline void trace_instant(weft_pool *pool, enum trace_kind kind, const char *name, int64_t value) {
    if (trace_is_on(pool)) trace_record(pool, kind, name, 0, value);
}

/* For the start of a span. */
static inline int64_t trace_clock(const weft_pool *pool) {
    return trace_is_on(pool) ? system_now() : 0;
}

static inline void trace_span(weft_pool *pool, enum trace_kind kind, const char *name, int64_t start_ns) {
    if (start_ns) trace_record(pool, kind, name, start_ns, 0);
}

void trace_recorded_poll(weft_task *task, void (*poll)(weft_task *task));

static inline void trace_poll(weft_task *task, void (*poll)(weft_task *task)) {
    if (trace_is_on(task->pool)) {
        trace_recorded_poll(task, poll);
    } else {
        poll(task);
    }
}
