/* Guests: threads that run a pool's tasks without being its workers. A guest has no queues, timers or I/O of
 * its own; it hands those to a worker. It counts as busy, and holds the runtime's gate. */
#pragma once

#include "runtime/scheduler/pool.h"

/* Whether this thread may run the pool's tasks: as its worker, or as a guest. */
bool guest_may_run(const weft_pool *pool);

/* Polls the task, which the caller owns, on top of whatever this thread is doing. The runtime must be held,
 * by its gate or by one of its tasks. */
void guest_run_inline(weft_task *task);

/* Runs the pool's tasks, the joined one first (it may be NULL), until the flag is set or there are none. The
 * pool is that of the calling task, or a default pool, whose runtime may have ended. */
void guest_help(weft_pool *pool, weft_task *joined, const _Atomic uint32_t *stop);
