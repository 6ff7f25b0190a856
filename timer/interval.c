/* Intervals: a sleep until a time that moves on by itself. A tick is taken only when its op ends well, so a
 * cancel loses none. */
#include "runtime/base/duration.h"
#include "runtime/base/error.h"
#include "runtime/base/lock.h"
#include "runtime/base/memory.h"
#include "timer/sleep.h"

struct weft_interval {
    struct lock lock;
    int64_t period_ns, next_ns;
    weft_missed_ticks missed_ticks;
    size_t waiters;
};

weft_interval *weft_interval_new(int64_t period, weft_missed_ticks missed_ticks) {
    if (period <= 0 || (unsigned)missed_ticks > WEFT_MISSED_DELAY) return fail_with(-EINVAL);
    weft_interval *interval = memory_alloc(sizeof *interval);
    if (interval)
        *interval = (weft_interval){
            .period_ns = period, .next_ns = time_after(weft_now(), period), .missed_ticks = missed_ticks};
    return interval;
}

/* The tick is due. Returns how many more are. */
static int64_t take_tick(weft_interval *interval, int64_t now_ns) {
    int64_t behind = (now_ns - interval->next_ns) / interval->period_ns;
    if (interval->missed_ticks == WEFT_MISSED_SKIP) interval->next_ns += behind * interval->period_ns;
    if (interval->missed_ticks == WEFT_MISSED_DELAY && behind) interval->next_ns = now_ns;
    interval->next_ns = time_after(interval->next_ns, interval->period_ns);
    return behind;
}

/* Under the lock, which it lets go. */
static weft_step_ tick_or_wait(weft_interval *interval, struct wait *wait) {
    int64_t now_ns = weft_now();
    weft_step_ step = interval->next_ns > now_ns
                          ? sleep_until_alarm(wait, interval->next_ns)
                          : step_ready(wait->mode == WAIT_ARM ? 0 : take_tick(interval, now_ns));
    interval->waiters += step.kind == STEP_PENDING;
    lock_release(&interval->lock);
    return step;
}

static weft_step_ tick_start(struct wait *wait, weft_op *op) {
    weft_interval *interval = wait->object = op->arg_[0].pointer;
    if (!interval) return step_ready(-EINVAL);
    lock_acquire(&interval->lock);
    return tick_or_wait(interval, wait);
}

static weft_step_ tick_resume(struct wait *wait) {
    weft_interval *interval = wait->object;
    lock_acquire(&interval->lock);
    interval->waiters--;
    if (wait_alarm_rang(wait)) return tick_or_wait(interval, wait);
    lock_release(&interval->lock);
    return sleep_resume(wait);
}

static void hold(const weft_op *op, bool held) {
    weft_interval *interval = op->arg_[0].pointer;
    if (!interval) return;
    lock_acquire(&interval->lock);
    interval->waiters += held ? 1 : (size_t)-1;
    lock_release(&interval->lock);
}

static const op_kind tick_kind = {
    .name = "interval",
    .flags = OP_EXTERNAL | OP_SELECTS,
    .start = tick_start,
    .cancel = sleep_cancel,
    .resume = tick_resume,
    .hold = hold,
};

weft_op weft_interval_tick(weft_interval *interval) {
    return (weft_op){&tick_kind, .arg_ = {{interval}}};
}

int weft_interval_free(weft_interval *interval) {
    if (!interval) return 0;
    lock_acquire(&interval->lock);
    bool is_busy = interval->waiters;
    lock_release(&interval->lock);
    if (!is_busy) memory_free(interval);
    return is_busy ? -EBUSY : 0;
}
