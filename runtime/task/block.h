/* weft_wait, from the side of its op. */
#pragma once

#include "runtime/task/task.h"

/* Owner only, for ROUTE_SLEEPER: hands the task back to the thread that is blocked in weft_wait. */
void block_wake(weft_task *task);

/* Owner only. The poller for a host's I/O, which lasts until its weft_wait ends; or NULL with errno set. */
struct poller *host_poller(weft_task *task);
