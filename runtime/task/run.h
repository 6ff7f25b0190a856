/* A poll: one run of a task, up to its next wait. Inline, since it is the body of the worker's loop. */
#pragma once

#include "runtime/scheduler/schedule.h"
#include "runtime/task/await.h"
#include "runtime/task/registry.h"

/* Applies a shutdown to a task that is about to be polled. */
void run_heed_shutdown(weft_task *task);

/* Owner only. The caller restores context.task and context.stack_mark. */
static ALWAYS_INLINE void run_poll(weft_task *task) {
    context.task = task;
    if (likely(!(task->traits & TRAIT_QUIET))) context.worked = true;
    int budget = BUDGET;
    for (;;) {
        weft_step_ step = await_advance(task, await_resume(task), &task->root, &budget);
        if (unlikely(!context.task)) context_lost();
        if (step.kind == WEFT_RETURNED_) {
            task_finish(task, step.value);
            return;
        }
        if (step.kind == STEP_YIELD) {
            task->wait.kind = &yield_kind;
            task->wait.result = step.value;
            task->wait.flags = 0;
            if (unlikely(!task->registry_home)) registry_add(task);
            context.helping = false;
            schedule_last(task);
            return;
        }
        context.helping = task->wait.kind->flags & OP_JOINS;
        if (await_suspend(task)) return;
    }
}
