/* Polling a task from outside the worker's loop, yielding, and a task's end. */
#include "runtime/task/run.h"

#include "runtime/base/memory.h"
#include "runtime/observe/trace.h"

static weft_step_ yield_start(struct wait *wait, weft_op *op) {
    (void)wait;
    (void)op;
    return (weft_step_){.kind = STEP_YIELD};
}

const op_kind yield_kind = {.name = "yield", .start = yield_start};

weft_op weft_yield(void) {
    return (weft_op){.kind_ = &yield_kind};
}

void run_heed_shutdown(weft_task *task) {
    registry_catch_up(task);
    if (state_read(task) & TASK_FORCED && task->root.line == 0) {
        task->root.result = -ECANCELED;
        task->root.cleanup = true;
    }
}

static void poll(weft_task *task) {
    run_poll(task);
}

OUT_OF_LINE void task_run(weft_task *task) {
    weft_task *outer_task = context.task;
    uintptr_t outer_mark = context.stack_mark;
    context.stack_mark = (uintptr_t)__builtin_frame_address(0);
    if (unlikely(atomic_load(&task->pool->alerts) & ALERT_CANCEL)) run_heed_shutdown(task);
    trace_poll(task, poll);
    context.task = outer_task;
    context.stack_mark = outer_mark;
}

struct task_extra *task_ensure_extra(weft_task *task) {
    if (!task->extra) task->extra = memory_zeroed(sizeof(struct task_extra));
    return task->extra;
}

void task_free(weft_task *task) {
    struct task_extra *extra = task->extra;
    if (unlikely(extra)) {
        memory_free(extra->name);
        memory_free(extra->ticket);
        memory_free(extra);
    }
    memory_free(task);
}

static OUT_OF_LINE void release_extra(weft_task *task) {
    struct task_extra *extra = task->extra;
    if (extra->locals) locals_destroy(extra);
    if (extra->ticket) ticket_release(extra->ticket);
    if (extra->strand) strand_release(task);
}

/* The end is published last, so that a joiner may at once free the task's pool, groups or strand. */
void task_finish(weft_task *task, int64_t result) {
    if (unlikely(task->extra)) release_extra(task);
    if (task->registry_home) registry_remove(task);
    task->root.result = result;
    if (likely(!(task->traits & TRAIT_UNCOUNTED))) count_finished(task->pool);
    if (task->traits & TRAIT_SCOPED) {
        member_finished(task->member);
        return;
    }
    uint16_t before = state_finish(task);
    if (before & (TASK_JOINED | TASK_WATCHED)) {
        context.helping = true;
        wait_complete(task->joiner, 0);
    } else if (before & TASK_DETACHED) {
        task_free(task);
    }
}
