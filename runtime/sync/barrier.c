/* The barrier. A party that is being cancelled still counts until it has left the list. If the barrier opens
 * before that, the party has passed, and its cancel says so. */
#include "runtime/base/error.h"
#include "runtime/sync/waitlist.h"

/* wait.stage */
enum { WAITS, HAS_PASSED };

struct weft_barrier {
    struct waitlist list;
    size_t parties, arrived;
};

weft_barrier *weft_barrier_new(size_t parties) {
    weft_barrier *barrier = parties ? waitlist_new(sizeof *barrier) : fail_with(-EINVAL);
    if (barrier) barrier->parties = parties;
    return barrier;
}

static weft_step_ barrier_start(struct wait *wait, weft_op *op) {
    weft_barrier *barrier = op->arg_[0].pointer;
    if (!barrier) return step_ready(-EINVAL);
    lock_acquire(&barrier->list.lock);
    if (barrier->arrived + 1 < barrier->parties) {
        barrier->arrived += wait_may_block(wait);
        return waitlist_enter(&barrier->list, &barrier->list.waiters, wait);
    }
    barrier->arrived = 0;
    list_for_each(link, &barrier->list.waiters) wait_of_link(link)->stage = HAS_PASSED;
    waitlist_release_all(&barrier->list, 0);
    return step_ready(1);
}

static void barrier_cancel(struct wait *wait) {
    if (!wait_withdraw(wait)) return;
    weft_barrier *barrier = wait->object;
    lock_acquire(&barrier->list.lock);
    bool has_passed = wait->stage == HAS_PASSED;
    if (!has_passed) barrier->arrived--;
    list_remove(&wait->link);
    lock_release(&barrier->list.lock);
    wait_complete(wait, has_passed ? 0 : -ECANCELED);
}

static const op_kind barrier_kind = {.name = "barrier", .start = barrier_start, .cancel = barrier_cancel};

weft_op weft_barrier_wait(weft_barrier *barrier) {
    return (weft_op){&barrier_kind, .arg_ = {{barrier}}};
}

int weft_barrier_free(weft_barrier *barrier) {
    return waitlist_free((struct waitlist *)barrier);
}
