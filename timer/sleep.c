/* A sleep is an op that nothing completes, with an alarm. */
#include "timer/sleep.h"

#include "runtime/base/duration.h"

weft_step_ sleep_until_alarm(struct wait *wait, int64_t time_ns) {
    if (!wait_may_block(wait)) return step_would_wait();
    wait_set_alarm(wait, time_ns);
    return step_pending();
}

void sleep_cancel(struct wait *wait) {
    wait_complete(wait, -ECANCELED);
}

weft_step_ sleep_resume(struct wait *wait) {
    if (wait->mode == WAIT_ARM) return step_would_wait();
    return step_ready(wait_alarm_rang(wait) ? 0 : -ECANCELED);
}

enum { TIME, IS_DURATION };

/* A duration is turned into a time once, so that a select does not begin it anew in each round. */
static weft_step_ sleep_start(struct wait *wait, weft_op *op) {
    int64_t time_ns = op->arg_[TIME].number;
    if (!op->arg_[IS_DURATION].number)
        return time_ns <= weft_now() ? step_ready(0) : sleep_until_alarm(wait, time_ns);
    if (time_ns <= 0) return step_ready(0);
    op->arg_[TIME].number = time_after(weft_now(), time_ns);
    op->arg_[IS_DURATION].number = false;
    return sleep_until_alarm(wait, op->arg_[TIME].number);
}

static const op_kind sleep_kind = {
    .name = "sleep",
    .flags = OP_EXTERNAL | OP_SELECTS,
    .start = sleep_start,
    .cancel = sleep_cancel,
    .resume = sleep_resume,
};

weft_op weft_sleep(int64_t duration) {
    return (weft_op){&sleep_kind, .arg_ = {{.number = duration}, {.number = true}}};
}

weft_op weft_sleep_until(int64_t time) {
    return (weft_op){&sleep_kind, .arg_ = {{.number = time}}};
}
