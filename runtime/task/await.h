/* An await from the task's side: begin the op, suspend, resume. Owner only, all of it. */
#pragma once

#include "runtime/task/frame.h"
#include "runtime/task/registry.h"
#include "runtime/task/state.h"

enum {
    WAIT_OWN_LIMIT = 1 << 0, /* limit_ns is that of a timeout on this very op */
    WAIT_SHIELDED = 1 << 1,  /* the shield is on this very op */
    WAIT_LIMITED = 1 << 2,   /* limit_ns is valid */
    WAIT_ALARM = 1 << 3,     /* the timer's deadline is the op's alarm */
    WAIT_RANG = 1 << 4,
    WAIT_ASKED = 1 << 5, /* cancel has been called for this step */
};

/* The op of a task that is runnable with no op to resume: new, or after a yield. */
extern const op_kind yield_kind;

/* For the parts of the awaited op: whether one has a buffer that is a local of the async function. */
bool await_points_to_local(const weft_op *op, weft_op *awaited);

/* When the op's own timeout ends, counted from now. For a timeout of 0 that is 0, which has always passed. */
int64_t await_own_deadline(const weft_op *op);

/* Does an op that knows WAIT_PROBE if it need not wait. Needs no task. */
weft_step_ await_probe(weft_op *op);

/* Starts the op. Never returns would-wait. */
weft_step_ await_begin(weft_task *task, weft_op *op);

/* After a pending step: the op's alarm or its limit, whichever comes first. One timer stands for both. */
int64_t await_deadline(const weft_task *task);

/* Gives up a task that is already registered, with its timer armed, and returns true; or returns false if the
 * op has completed. It cancels the op if the task's state says so. */
bool await_settle(weft_task *task);

bool await_suspend_flagged(weft_task *task);

/* After a pending step: the same for any task. An op's start may have interrupted others. */
static ALWAYS_INLINE bool await_suspend(weft_task *task) {
    if (unlikely(!task->registry_home) && task->pool) registry_add(task);
    uint16_t state = state_read(task);
    bool has_news = state & (TASK_COMPLETED | TASK_CANCELLED | TASK_EXPIRED);
    if (likely(!has_news && !task->wait.flags && !context.first_unsettled) && state_suspend(task, state))
        return true;
    return await_suspend_flagged(task);
}

weft_step_ await_resume_flagged(weft_task *task);

/* After the op has completed: returns the await's result, or pending for a further step. */
static inline weft_step_ await_resume(weft_task *task) {
    struct wait *wait = &task->wait;
    if (unlikely(wait->flags)) return await_resume_flagged(task);
    return wait->kind->resume ? wait->kind->resume(wait) : step_ready(wait->result);
}

/* A task that gets this many ready results in a row goes to the back of the queue. */
enum { BUDGET = 128 };

/* Runs the task's frames from this step on. Returns pending, yield, or what the base frame returned. */
static ALWAYS_INLINE weft_step_ await_advance(weft_task *task, weft_step_ step, const weft_frame_ *base,
                                              int *budget) {
    while (step.kind == STEP_READY) {
        if (unlikely(--*budget < 0)) return (weft_step_){.value = step.value, .kind = STEP_YIELD};
        weft_frame_ *frame = task->top;
        step = frame->function->step(frame, step.value);
        if (step.kind == WEFT_RETURNED_ && frame != base) step = step_ready(call_return(task, step.value));
    }
    return step;
}
