/* What a driver consists of: a part that any thread may put requests and cancels into, and a backend that
 * takes them to the kernel. Only the worker and the watch run the backend, one at a time. So a cancel always
 * reaches the ring that holds its request, after that request, and no guest ever owns I/O that the kernel
 * would cancel when the guest exits. Nothing is dropped for lack of room: it stays in these lists. */
#pragma once

#include "io/driver/file_request.h"
#include "runtime/base/lock.h"
#include "runtime/sources.h"

#include <poll.h>

struct driver {
    const struct backend *backend;
    struct worker *worker; /* NULL for that of a plain thread in weft_wait */
    int wake_fd;           /* an eventfd */
    unsigned file_calls;   /* a bit for each that the backend can make */
    struct lock busy;      /* held while the backend runs */
    atomic_bool woken;     /* has waited since the worker last polled it */

    struct lock lock;
    struct list fresh, to_cancel;
    atomic_size_t orders; /* in those two lists */
    atomic_size_t active; /* requests submitted and not yet completed */
};

struct backend {
    /* Returns the driver at the start of a larger, otherwise zeroed block, or NULL with errno set. */
    struct driver *(*create)(int wake_fd, unsigned entries);
    void (*destroy)(struct driver *driver); /* all but the block */
    void (*poll)(struct driver *driver);
    void (*wait)(struct driver *driver, int64_t deadline_ns);
    int (*descriptor)(const struct driver *driver);
};

extern const struct backend uring_backend, epoll_backend;

struct order {
    struct io_request *request;
    bool is_cancel;
};

/* The rest is for backends. A request that they have taken stays theirs until they finish or return it. */

/* What a request waits for. The events of poll(2) and of epoll have the same values. */
static inline uint32_t events_of(const struct io_request *request) {
    if (request->action == IO_POLL) return request->flags;
    return request->action == IO_RECV ? POLLIN : POLLOUT;
}

/* Takes up to limit orders. A cancel is only ever for a request taken before. */
size_t driver_take(struct driver *driver, struct order *orders, size_t limit);

void driver_finish(struct driver *driver, struct io_request *request, int64_t result);

/* The request has not taken effect: has it taken again, or ends it if it has been cancelled. */
void driver_retry(struct driver *driver, struct io_request *request);

/* The wake descriptor was readable. */
void driver_note_wake(struct driver *driver);
