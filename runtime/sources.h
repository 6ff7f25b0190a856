/* The two sources of events that a worker polls. timer/ and io/ implement these; the runtime knows no more
 * of them than this. */
#pragma once

#include "runtime/base/list.h"

#include <weft.h>

struct worker;

struct timer {
    struct list link;
    int64_t deadline_ns;
};

/* One worker's timers. Any thread may call each function. */
struct timers *timers_new(void);
void timers_free(struct timers *timers);

/* Returns true if it is now the earliest, so that a worker that sleeps for a later one must be woken. */
bool timers_add(struct timers *timers, struct timer *timer);

/* The timer may have fired. */
void timers_remove(struct timers *timers, struct timer *timer);

/* No timer is due before this time. Takes no lock. */
int64_t timers_next(const struct timers *timers);

/* Calls fire, under the timers' lock and earliest first, for each that is due. Returns whether any was. */
bool timers_fire_due(struct timers *timers, void (*fire)(struct timer *timer));

/* A shutdown has begun: stops every job. */
void jobs_stop_all(weft_runtime *rt);

/* No task or thread is left. */
void jobs_free_all(weft_runtime *rt);

/* One worker's I/O, or with NULL one plain thread's. Settles *kind if it is WEFT_DRIVER_AUTO. Returns NULL
 * with errno set. */
struct driver *driver_new(struct worker *worker, weft_driver *kind, unsigned entries);
void driver_free(struct driver *driver);

/* Whether any I/O is in flight. Any thread; no system call. */
bool driver_is_active(const struct driver *driver);

/* Whether just one request is new, which driver_wait would submit in the same system call. */
bool driver_has_one_for_wait(const struct driver *driver);

/* Submits what is new and completes what is done. The worker or the watch; does nothing if the other is at
 * it. */
void driver_poll(struct driver *driver);

/* Worker only. Submits what is new, then sleeps until I/O is done, driver_wake is called or the system's
 * clock reaches the deadline. It completes nothing: driver_poll does. */
void driver_wait(struct driver *driver, int64_t deadline_ns);

/* Any thread. Ends the current or the next driver_wait. */
void driver_wake(struct driver *driver);

/* After a driver_wait, readable whenever another would return at once. */
int driver_descriptor(const struct driver *driver);
