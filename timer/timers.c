/* A worker's wheel behind its lock. The lock is rarely contended: only a task that has moved to another
 * worker since it armed its timer, a guest or the watch comes from elsewhere. */
#include "runtime/base/lock.h"
#include "runtime/base/memory.h"
#include "timer/wheel.h"

struct timers {
    _Alignas(CACHE_LINE) struct lock lock;
    _Atomic int64_t next_ns; /* wheel_next, for those without the lock */
    struct wheel wheel;
};

struct timers *timers_new(void) {
    struct timers *timers = memory_zeroed_lines(sizeof *timers);
    if (timers) atomic_init(&timers->next_ns, WEFT_FOREVER);
    return timers;
}

void timers_free(struct timers *timers) {
    memory_free(timers);
}

int64_t timers_next(const struct timers *timers) {
    return atomic_load(&timers->next_ns);
}

/* Relaxed: a thread that makes another worker's next time earlier then unparks it, and that exchange pairs
 * with the one in worker_attach. Any other old value is too early, or the watch's concern, and does no harm.
 */
static void unlock(struct timers *timers) {
    atomic_store_explicit(&timers->next_ns, wheel_next(&timers->wheel), memory_order_relaxed);
    lock_release(&timers->lock);
}

bool timers_add(struct timers *timers, struct timer *timer) {
    lock_acquire(&timers->lock);
    bool is_earliest = timer->deadline_ns < timers_next(timers);
    wheel_add(&timers->wheel, timer);
    unlock(timers);
    return is_earliest;
}

/* A timer that has fired has no next link. */
void timers_remove(struct timers *timers, struct timer *timer) {
    lock_acquire(&timers->lock);
    if (timer->link.next) wheel_remove(&timers->wheel, timer);
    unlock(timers);
}

void timers_fire_due(struct timers *timers, int64_t now_ns, void (*fire)(struct timer *timer)) {
    lock_acquire(&timers->lock);
    for (struct timer *timer; (timer = wheel_pop_due(&timers->wheel, now_ns));) {
        timer->link.next = NULL;
        fire(timer);
    }
    unlock(timers);
}
