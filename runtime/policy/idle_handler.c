/* Idle handlers.
 *
 * While there are any, a pool's count of busy threads falls only under idle_lock. So a pool that was busy
 * when a holder of that lock began to look is still seen as busy, and work that was queued then is seen in
 * its queue or in the count of the thread that took it. If every pool looks idle, all were idle at once.
 *
 * A pool remembers that it has worked until its handlers fire. So an idle moment that a waking task cuts
 * short is made up for by the next, and the handlers' own tasks, which are not work, do not fire them again.
 */
#include "runtime/base/error.h"
#include "runtime/base/sized.h"
#include "runtime/policy/stored_call.h"
#include "runtime/runtime.h"
#include "runtime/task/spawn.h"

struct weft_idle_handler {
    struct list link;
    weft_runtime *runtime;
    weft_pool *watched;
    struct stored_call *call;
    struct attachment attachment;
};

static void destroy(struct attachment *attachment) {
    weft_idle_handler *handler = container_of(attachment, weft_idle_handler, attachment);
    if (handler->watched) atomic_fetch_sub(&handler->watched->users, 1);
    stored_call_free(handler->call);
    memory_free(handler);
}

weft_idle_handler *weft_idle_handler_new_(weft_runtime *rt, weft_pool *watched,
                                          const weft_spawn_options *options, size_t size, weft_co co) {
    weft_spawn_options copy;
    rt = runtime_or_current(rt);
    if (!rt || (watched && watched->runtime != rt) || sized_read(&copy, sizeof copy, options, size) < 0)
        return fail_with(-EINVAL);
    if (gate_is_draining(rt)) return fail_with(-ESHUTDOWN);
    struct stored_call *call = stored_call_new(rt, copy, co);
    if (!call) return NULL;
    weft_idle_handler *handler = memory_alloc(sizeof *handler);
    if (!handler) {
        stored_call_free(call);
        return fail_with(-ENOMEM);
    }
    *handler = (weft_idle_handler){.runtime = rt, .watched = watched, .call = call};
    if (watched) atomic_fetch_add(&watched->users, 1);
    runtime_attach(rt, &handler->attachment, destroy);
    lock_acquire(&rt->idle_lock);
    list_append(&rt->idle_handlers, &handler->link);
    atomic_fetch_add(&rt->idle_handler_count, 1);
    lock_release(&rt->idle_lock);
    return handler;
}

void weft_idle_handler_free(weft_idle_handler *handler) {
    if (!handler || runtime_is_forked(handler->runtime)) return;
    weft_runtime *rt = handler->runtime;
    lock_acquire(&rt->idle_lock);
    list_remove(&handler->link);
    atomic_fetch_sub(&rt->idle_handler_count, 1);
    lock_release(&rt->idle_lock);
    runtime_detach(rt, &handler->attachment);
    destroy(&handler->attachment);
}

/* The queues come first: a thread counts as busy before it takes from them. */
static bool is_idle(weft_pool *pool) {
    return !pool_has_work(pool) && !atomic_load(&pool->busy);
}

static bool runtime_is_idle(weft_runtime *rt) {
    bool all_idle = true;
    runtime_for_each_pool(pool, rt) all_idle = all_idle && (pool->background || is_idle(pool));
    return all_idle;
}

/* Returns false if memory was short, and then the next idle moment tries again. */
static bool spawn_handler(const weft_idle_handler *handler) {
    weft_task *task = stored_call_task(handler->call);
    if (!task) return false;
    task->traits |= TRAIT_QUIET;
    weft_detach(task);
    count_spawned(task->pool, 1);
    task_launch(task, false);
    return true;
}

static void fire(weft_runtime *rt, weft_pool *pool) {
    bool for_pool = pool->worked && is_idle(pool);
    bool for_runtime = rt->worked && runtime_is_idle(rt);
    if (for_pool) pool->worked = false;
    if (for_runtime) rt->worked = false;
    list_for_each(link, &rt->idle_handlers) {
        const weft_idle_handler *handler = container_of(link, weft_idle_handler, link);
        bool is_due = handler->watched ? for_pool && handler->watched == pool : for_runtime;
        if (is_due && !spawn_handler(handler)) *(handler->watched ? &pool->worked : &rt->worked) = true;
    }
}

void idle_handlers_rest(weft_pool *pool, bool worked) {
    weft_runtime *rt = pool->runtime;
    lock_acquire(&rt->idle_lock);
    pool->worked |= worked;
    rt->worked |= worked && !pool->background;
    if (atomic_fetch_sub(&pool->busy, 1) == 1 && (pool->worked || rt->worked) && gate_enter(rt)) {
        if (!gate_is_draining(rt)) fire(rt, pool);
        gate_leave(rt);
    }
    lock_release(&rt->idle_lock);
}
