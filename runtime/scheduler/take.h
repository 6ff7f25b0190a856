/* Where a worker finds tasks that are not its own. Each is for the worker's own thread. */
#pragma once

#include "runtime/scheduler/pool.h"

enum { LARGEST_BATCH = 64 };

/* Both return a task to run or NULL, and put any more in the worker's ring. */
weft_task *take_shared_batch(struct worker *worker, size_t limit);
weft_task *take_from_peers(struct worker *worker);

/* The worker has run dry, and just begun a tick. If its last take did not pay, it is to make no other for
 * some microseconds. */
bool take_is_in_gap(struct worker *worker);

/* The worker has found no task. If only its gap kept it from one, spins until that or the deadline has
 * passed, the flag is set or something more urgent is due, and returns true. */
bool take_wait_out_gap(struct worker *worker, const _Atomic uint32_t *stop, int64_t deadline_ns);
