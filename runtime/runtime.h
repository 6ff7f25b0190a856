/* A runtime: its pools, the objects that end with it, and the gate through which outsiders reach it. */
#pragma once

#include "runtime/base/thread.h"
#include "runtime/blocking.h"
#include "runtime/scheduler/pool.h"
#include "runtime/scheduler/watch.h"

/* An object that is destroyed with its runtime, unless it has been freed before. The newest goes first, so
 * each outlasts those that name it. */
struct attachment {
    struct list link;
    void (*destroy)(struct attachment *attachment);
};

/* The gate: a count of the outside threads that are spawning or helping, under these flags. */
enum {
    GATE_DRAINING = 1 << 28, /* a shutdown has begun; only persistent pools take spawns from outside */
    GATE_CLOSED = 1 << 29,   /* no outsider enters */
    GATE_FORKED = 1 << 30,   /* this process is a child, and has none of the runtime's threads */
};

/* This struct is never freed, only reused by a later runtime. So a thread that comes to the gate while
 * another frees the runtime, to spawn or to help with a task whose handle it holds, is refused and touches no
 * freed memory; and no handle has to count references on a cache line that all share. */
struct weft_runtime { // NOLINT(clang-analyzer-optin.performance.Padding)
    /* These keep their values from one use to the next. */
    _Atomic uint32_t gate;
    _Atomic uint32_t progress; /* not 0 if a shutdown should look again */
    _Atomic uint64_t uses;     /* tells this runtime from earlier ones in the same struct */
    struct lock lock;
    weft_pool *main_pool; /* under the lock */
    weft_runtime *next;   /* in all_runtimes */
    bool in_use;          /* under the lock of that list */

    weft_pool default_pool;    /* the first field that is zeroed for each use */
    weft_options options;      /* with the defaults filled in */
    struct list pools;         /* under the lock */
    struct list attachments;   /* under the lock */
    weft_stats of_freed_pools; /* under the lock */
    struct scheduling scheduling;
    struct watch watch;
    struct blocking_pool blocking[BLOCKING_LANES];
    struct simulation *simulation;

    /* State of the modules that a runtime may never use. */
    struct lock groups_lock;
    struct list groups;
    size_t reserving_groups;
    atomic_size_t joining_holders;
    struct lock idle_lock;
    struct list idle_handlers;
    atomic_size_t idle_handler_count;
    bool worked; /* since its idle handlers last fired; under idle_lock */
    _Atomic(struct job_board *) jobs;
    _Atomic uint32_t main_is_driven;
    _Atomic uint32_t main_stop;
    struct lock trace_lock;
    struct trace *trace;
    struct lock inspection_lock;
};

/* rt, or if that is NULL the runtime of the calling task or blocking function; or NULL. */
weft_runtime *runtime_or_current(weft_runtime *rt);

/* Returns false if the gate is closed. Otherwise the runtime does not end before gate_leave. */
bool gate_enter(weft_runtime *rt);
void gate_leave(weft_runtime *rt);

/* gate_enter for a thread that holds the runtime already. */
static inline void gate_hold(weft_runtime *rt) {
    atomic_fetch_add(&rt->gate, 1);
}

static inline bool gate_is_draining(const weft_runtime *rt) {
    return atomic_load(&rt->gate) & GATE_DRAINING;
}

static inline bool runtime_is_forked(const weft_runtime *rt) {
    return atomic_load(&rt->gate) & GATE_FORKED;
}

/* Whether this process is a forked child. Written only while that has one thread. */
extern bool has_forked __attribute__((visibility("hidden")));

/* Whether the pool is of a runtime from before a fork. It compares only: the pool may be gone. */
bool pool_was_forked(const weft_pool *pool);

/* Tells a shutdown that tasks have ended, or an outsider has left. */
void runtime_signal_progress(weft_runtime *rt);

/* During a shutdown: closes the gate if only persistent pools have tasks left. Returns whether it is closed.
 */
bool shutdown_closes_gate(weft_runtime *rt);

/* Cancels every task and waits for them all. Returns as weft_runtime_free does. */
int shutdown_for_good(weft_runtime *rt);

/* Pins and returns the pool after this one (NULL: the first), or returns NULL; and unpins this one. */
weft_pool *runtime_next_pool(weft_runtime *rt, weft_pool *pool);

/* Holds no lock in the body, which must not leave the loop early. */
#define runtime_for_each_pool(pool, rt) \
    for (weft_pool * (pool) = runtime_next_pool(rt, NULL); (pool); (pool) = runtime_next_pool(rt, pool))

/* Sets or clears an alert on every pool, present and future. */
void runtime_set_alert(weft_runtime *rt, unsigned alert, bool set);

void runtime_attach(weft_runtime *rt, struct attachment *attachment, void (*destroy)(struct attachment *));
void runtime_detach(weft_runtime *rt, struct attachment *attachment);

weft_worker_stats stats_of_worker(const struct worker *worker);

/* Adds the pool's counters to the sum. */
void stats_add_pool(weft_stats *sum, weft_pool *pool);
