/* Whether the machine has a core for one more of a pool's workers.
 *
 * The kernel puts a thread that it wakes on an idle core if it finds one. So a worker that is called to help
 * with I/O, and finds itself on its caller's core, has learned that there is none. The two then gain nothing,
 * and each in turn is stopped with a batch of requests in its hands. So for a short while I/O wakes no more
 * workers than were awake without it. Those that are awake go on for as long as there is work, and tasks that
 * spawn or wake others call for help as ever. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct worker;

/* Only hints: any mix of old and new values does no harm. */
struct crowding {
    atomic_int caller;        /* one more than the core of the worker that last called for help, or 0 */
    atomic_uint room;         /* for this many workers, */
    _Atomic int64_t until_ns; /* until then */
    _Atomic int64_t span_ns;
};

/* The worker is about to wake another for tasks that I/O has made ready. */
void crowding_note_call(struct worker *worker);

/* The worker has been woken to search, and has left its park. */
void crowding_note_arrival(struct worker *worker);

/* Whether I/O should leave parked workers where they are. Never if no worker is awake. */
bool crowding_is_full(const struct worker *worker, int64_t now_ns);
