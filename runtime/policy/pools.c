/* Pools beside the default one: adding them to a runtime, finding them, and freeing them early. */
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/base/sized.h"
#include "runtime/runtime.h"
#include "runtime/task/context.h"

#include <sched.h>

/* Under the runtime's lock. */
static weft_pool *find(weft_runtime *rt, const char *name) {
    if (!name || !*name) return NULL;
    list_for_each(link, &rt->pools) {
        weft_pool *pool = container_of(link, weft_pool, link);
        if (strcmp(pool->name, name) == 0) return pool;
    }
    return NULL;
}

/* A shutdown marks the gate before it goes through the pools under the lock, so it misses none that is added.
 */
static int add(weft_runtime *rt, weft_pool *pool, bool is_main) {
    lock_acquire(&rt->lock);
    int error = gate_is_draining(rt) ? -ESHUTDOWN : find(rt, pool->name) ? -EEXIST : 0;
    if (!error) {
        atomic_fetch_or(&pool->alerts,
                        atomic_load(&rt->default_pool.alerts) & (ALERT_TRACE | ALERT_TOKENS_RESERVED));
        list_append(&rt->pools, &pool->link);
        if (is_main) rt->main_pool = pool;
    }
    lock_release(&rt->lock);
    return error;
}

weft_pool *pool_new(weft_runtime *rt, const weft_pool_options *options, bool is_main) {
    if (!gate_enter(rt)) return fail_with(-ESHUTDOWN);
    weft_pool *pool = memory_zeroed_lines(sizeof *pool);
    int error = pool ? pool_start(pool, rt, options, is_main || rt->simulation) : -ENOMEM;
    if (!error) {
        error = add(rt, pool, is_main);
        if (error) pool_stop(pool);
    }
    gate_leave(rt);
    if (!error) return pool;
    memory_free(pool);
    return fail_with(error);
}

weft_pool *weft_pool_new_(weft_runtime *rt, const weft_pool_options *options, size_t size) {
    weft_pool_options copy;
    rt = runtime_or_current(rt);
    if (!rt || sized_read(&copy, sizeof copy, options, size) < 0) return fail_with(-EINVAL);
    if (copy.name && strcmp(copy.name, "main") == 0) return fail_with(-EEXIST);
    return pool_new(rt, &copy, false);
}

weft_pool *weft_pool_find(weft_runtime *rt, const char *name) {
    rt = runtime_or_current(rt);
    if (!rt || !name) return fail_with(-EINVAL);
    lock_acquire(&rt->lock);
    weft_pool *pool = find(rt, name);
    lock_release(&rt->lock);
    return pool ? pool : fail_with(-ENOENT);
}

/* Returns -EAGAIN while the pool is pinned, which with no users is never for long. */
static int remove_if_unused(weft_runtime *rt, weft_pool *pool) {
    lock_acquire(&rt->lock);
    uint64_t finished = pool_finished(pool);
    int error = !atomic_load(&pool->pins) ? 0 : rt->simulation ? -EBUSY : -EAGAIN;
    if (atomic_load(&pool->users) || pool_spawned(pool) != finished) error = -EBUSY;
    if (pool == &rt->default_pool || pool == rt->main_pool) error = -EINVAL;
    if (!error) {
        list_remove(&pool->link);
        stats_add_pool(&rt->of_freed_pools, pool);
        rt->of_freed_pools.workers = 0;
    }
    lock_release(&rt->lock);
    return error;
}

int weft_pool_free(weft_pool *pool) {
    if (!pool) return 0;
    weft_runtime *rt = pool->runtime;
    if (runtime_is_forked(rt)) return -ECHILD;
    int error;
    while ((error = remove_if_unused(rt, pool)) == -EAGAIN) sched_yield();
    if (error) return error;
    pool_stop(pool);
    memory_free(pool);
    return 0;
}
