/* One thing that an op waits for the kernel to do. It lives, with its buffer and descriptor, until its wait
 * record is completed, and that happens only once the kernel has let go of it. */
#pragma once

#include "runtime/task/wait.h"

struct io_request {
    struct wait *wait;
    void *buf;
    size_t size;
    int fd;
    uint32_t flags;

    /* While it waits for readiness. */
    struct poller *poller; /* NULL before the first time */
    struct io_request *sibling;
    uint64_t edges;  /* of its descriptor's home, when that last woke it */
    bool is_at_home; /* in that poller */

    /* The op may set this once an attempt has left no input to take. The next wait clears it. */
    bool is_drained;
};

/* The poller in which a descriptor stays registered from one wait for input to the next. Zero is none. */
struct home {
    struct poller *poller; /* under the descriptor's lock */

    /* Under the lock of its interest there. */
    uint64_t edges;  /* how often the descriptor has been reported, in any home */
    bool is_suspect; /* it has had an end, an error or urgent data, before which a read stops short */
};

/* Waits until request->fd has one of these events of poll(2), an error or a hang-up, and gives those. They
 * are only a reason to try: they may be gone again. The home is NULL for a descriptor that may be closed
 * without home_leave; otherwise the caller has that descriptor's lock. */
void readiness_await(struct io_request *request, uint32_t events, struct home *home);

/* Any thread, while the op has not resumed. If the request waits for readiness, ends it with -ECANCELED. */
void readiness_cancel(struct io_request *request);

/* Under the descriptor's lock, or by its last holder; before it is closed. */
void home_leave(struct home *home, int fd);

/* If this worker has other tasks to run, has the request's bytes sent with the same system call as theirs, by
 * the end of the tick. That cannot be cancelled, and gives what send(2) with MSG_DONTWAIT would, with a
 * negative errno. Returns false if the op is to make its own call. */
bool uring_batch_send(struct io_request *request);
