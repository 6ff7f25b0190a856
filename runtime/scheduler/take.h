/* Where a worker finds tasks that are not its own. Each is for the worker's own thread. */
#pragma once

#include "runtime/scheduler/pool.h"

enum { LARGEST_BATCH = 64 };

/* Both return a task to run or NULL, and put any more in the worker's ring. */
weft_task *take_shared_batch(struct worker *worker, size_t limit);
weft_task *take_from_peers(struct worker *worker);

/* The worker has run dry. If its last take did not pay, waits some microseconds before the next. */
void take_keep_gap(struct worker *worker, int64_t now_ns);
