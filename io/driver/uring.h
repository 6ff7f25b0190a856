/* What a worker's io_uring consists of: the ring (uring.c), and the orders that any thread may leave for it
 * (orders.c). Only the worker and the watch go to the ring, one at a time. So a cancel always reaches the
 * ring that holds its request, after that request, and no guest ever owns I/O that the kernel would cancel
 * when the guest exits. Nothing is dropped for lack of room: it stays in the lists. */
#pragma once

#include "io/driver/file_request.h"
#include "runtime/base/lock.h"
#include "runtime/sources.h"

#include <liburing.h>

struct uring {
    atomic_size_t sends; /* in the ring; changed under `busy` */
    atomic_size_t files; /* submitted and not yet completed; changed under `lock` */
    struct lock busy;
    struct io_uring ring; /* under `busy` */

    struct worker *worker;
    int wake_fd;         /* an eventfd */
    unsigned file_calls; /* a bit for each that the kernel can make */

    struct lock lock;
    struct list fresh, to_cancel;
    atomic_size_t orders; /* in those two lists */
};

/* Under the count's lock, so no read-modify-write is needed. Relaxed: a thread that adds to another worker's
 * counts then unparks it, and that exchange pairs with the one in worker_attach. */
static inline void uring_adjust(atomic_size_t *count, int change) {
    atomic_store_explicit(count, atomic_load(count) + (size_t)change, memory_order_relaxed);
}

struct order {
    struct file_request *request;
    bool is_cancel;
};

/* Takes up to limit orders. A cancel is only ever for a request taken before. */
size_t orders_take(struct uring *uring, struct order *orders, size_t limit);

/* A request that was taken has come back from the kernel. */
void orders_finish(struct uring *uring, struct file_request *request, int result);
