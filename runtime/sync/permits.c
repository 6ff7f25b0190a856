/* Semaphores, notifications and cancel tokens. Each is a count of permits: a notify stores at most one, and a
 * token's is never used up. A release hands its permit straight to a waiter, so the count is 0 while any
 * waits. */
#include "runtime/sync/waitlist.h"

struct permits {
    struct waitlist list;
    size_t count;
    size_t era; /* from 1; weft_notify_all begins a new one */
};

static void *make(size_t count) {
    struct permits *permits = waitlist_new(sizeof *permits);
    if (!permits) return NULL;
    permits->count = count;
    permits->era = 1;
    return permits;
}

/* Returns -EOVERFLOW if nobody waits and the count is at its most. */
static int release(void *object, size_t most) {
    struct permits *permits = object;
    if (!permits) return -EINVAL;
    lock_acquire(&permits->list.lock);
    struct wait *waiter = waiters_claim_first(&permits->list.waiters);
    bool overflows = !waiter && permits->count == most;
    if (!waiter && !overflows) permits->count++;
    lock_release(&permits->list.lock);
    if (waiter) wait_complete(waiter, 0);
    return overflows ? -EOVERFLOW : 0;
}

/* The op's second argument is how many permits it uses up. Its third becomes the era of its first start, so
 * that a select misses no weft_notify_all between two rounds. */
static weft_step_ acquire_start(struct wait *wait, weft_op *op) {
    struct permits *permits = op->arg_[0].pointer;
    if (!permits) return step_ready(-EINVAL);
    lock_acquire(&permits->list.lock);
    if (!op->arg_[2].size) op->arg_[2].size = permits->era;
    if (op->arg_[2].size != permits->era) return waitlist_leave(&permits->list, 0);
    if (!permits->count) return waitlist_enter(&permits->list, &permits->list.waiters, wait);
    if (wait->mode != WAIT_ARM) permits->count -= op->arg_[1].size;
    return waitlist_leave(&permits->list, 0);
}

#define ACQUIRE_KIND(what)                                                                      \
    {                                                                                           \
        .name = (what), .flags = OP_SELECTS, .start = acquire_start, .cancel = waitlist_cancel, \
        .hold = waitlist_hold                                                                   \
    }

static const op_kind sem_kind = ACQUIRE_KIND("semaphore");
static const op_kind notify_kind = ACQUIRE_KIND("notification");
static const op_kind token_kind = ACQUIRE_KIND("cancel token");

weft_sem *weft_sem_new(size_t permits) {
    return make(permits);
}

weft_op weft_sem_acquire(weft_sem *sem) {
    return (weft_op){&sem_kind, .arg_ = {{sem}, {.size = 1}}};
}

int weft_sem_release(weft_sem *sem) {
    return release(sem, SIZE_MAX);
}

int weft_sem_free(weft_sem *sem) {
    return waitlist_free((struct waitlist *)sem);
}

weft_notify *weft_notify_new(void) {
    return make(0);
}

weft_op weft_notify_wait(weft_notify *notify) {
    return (weft_op){&notify_kind, .arg_ = {{notify}, {.size = 1}}};
}

int weft_notify_one(weft_notify *notify) {
    return release(notify, 1) == -EINVAL ? -EINVAL : 0;
}

int weft_notify_all(weft_notify *notify) {
    struct permits *permits = (struct permits *)notify;
    if (!permits) return -EINVAL;
    lock_acquire(&permits->list.lock);
    permits->era++;
    waitlist_release_all(&permits->list, 0);
    return 0;
}

int weft_notify_free(weft_notify *notify) {
    return waitlist_free((struct waitlist *)notify);
}

weft_cancel_token *weft_cancel_token_new(void) {
    return make(0);
}

weft_op weft_cancel_token_wait(weft_cancel_token *token) {
    return (weft_op){&token_kind, .arg_ = {{token}, {.size = 0}}};
}

void weft_cancel_token_cancel(weft_cancel_token *token) {
    struct permits *permits = (struct permits *)token;
    if (!permits) return;
    lock_acquire(&permits->list.lock);
    permits->count = 1;
    waitlist_release_all(&permits->list, 0);
}

int weft_cancel_token_free(weft_cancel_token *token) {
    return waitlist_free((struct waitlist *)token);
}
