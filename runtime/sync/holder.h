#pragma once

#include "runtime/task/context.h"
#include "runtime/task/task.h"

/* Names the calling task, or else the thread, as the holder of a lock. It is not 0, and its lowest bit is
 * clear. The serial number tells a task from an earlier one at its address that ended with a lock held. */
static inline uint64_t holder_id(void) {
    const weft_task *task = context.task;
    return task && task->pool ? (uintptr_t)task ^ (uint64_t)task->serial << 56 : (uintptr_t)&context;
}
