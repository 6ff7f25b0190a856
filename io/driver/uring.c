/* The io_uring backend. */
#include "io/driver/backend.h"
#include "io/driver/uring_files.h"
#include "runtime/base/duration.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"

#include <liburing.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Linux 6.15: waiting in the ring is not shown as iowait. */
#ifndef IORING_FEAT_NO_IOWAIT
#define IORING_FEAT_NO_IOWAIT (1U << 17)
#define IORING_ENTER_NO_IOWAIT (1U << 7)
#endif

/* Linux 5.11. */
#define NEEDED_FEATURES (IORING_FEAT_NODROP | IORING_FEAT_FAST_POLL | IORING_FEAT_EXT_ARG)

enum { BATCH = 64 };

/* The user data of completions that are not a request's. */
enum { OF_CANCEL, OF_WAKE };

struct uring {
    struct driver driver;
    struct io_uring ring;
    bool wake_is_armed;
};

static struct uring *uring_of(const struct driver *driver) {
    return container_of(driver, struct uring, driver);
}

/* COOP_TASKRUN (Linux 5.19) spares the worker an interrupt for each completion. DEFER_TASKRUN would keep the
 * watch from ever seeing the completions of a worker that is stuck. */
static int set_up(struct io_uring *ring, unsigned entries) {
    struct io_uring_params params = {.flags = IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG |
                                              IORING_SETUP_SUBMIT_ALL};
    int error = io_uring_queue_init_params(entries, ring, &params);
    if (error == -EINVAL) error = io_uring_queue_init_params(entries, ring, &(struct io_uring_params){0});
    if (error || (ring->features & NEEDED_FEATURES) == NEEDED_FEATURES) return error;
    io_uring_queue_exit(ring);
    return -ENOSYS;
}

static struct driver *uring_create(int wake_fd, unsigned entries) {
    (void)wake_fd;
    struct uring *uring = memory_zeroed(sizeof *uring);
    if (!uring) return NULL;
    int error = set_up(&uring->ring, entries);
    if (error) {
        memory_free(uring);
        return fail_with(error);
    }
    uring->driver.backend = &uring_backend;
    uring->driver.file_calls = uring_files_set_up(&uring->ring);
    return &uring->driver;
}

static void uring_destroy(struct driver *driver) {
    io_uring_queue_exit(&uring_of(driver)->ring);
}

/* The ring ends every poll of a socket whose peer has half closed, whatever that was for, so a wait for room
 * would spin. An epoll instance that watches the socket is readable only for the events that were asked. */
static int open_proxy(int fd, uint32_t events) {
    int proxy_fd = epoll_create1(EPOLL_CLOEXEC);
    if (proxy_fd < 0 || epoll_ctl(proxy_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){events}) == 0)
        return proxy_fd;
    close(proxy_fd);
    return -1;
}

static void prepare_poll(struct io_uring_sqe *sqe, struct io_request *request) {
    uint32_t events = events_of(request);
    request->proxy_fd = request->needs_proxy ? open_proxy(request->fd, events) : -1;
    request->needs_proxy = request->proxy_fd >= 0;
    io_uring_prep_poll_add(sqe, request->needs_proxy ? request->proxy_fd : request->fd,
                           request->needs_proxy ? POLLIN : events);
}

static void prepare(struct io_uring_sqe *sqe, struct io_request *request) {
    size_t size = min(request->size, INT32_MAX);
    if (request->polling || request->action == IO_POLL) {
        prepare_poll(sqe, request);
    } else if (request->action == IO_RECV) {
        io_uring_prep_recv(sqe, request->fd, request->buf, size, (int)request->flags);
        if (request->was_drained) sqe->ioprio = IORING_RECVSEND_POLL_FIRST;
    } else if (request->action == IO_SEND) {
        io_uring_prep_send(sqe, request->fd, request->buf, size, (int)request->flags);
    } else {
        uring_files_prepare(sqe, container_of(request, struct file_request, base));
    }
    io_uring_sqe_set_data(sqe, request);
}

static void fill_queue(struct uring *uring) {
    struct order orders[BATCH];
    for (size_t count;
         (count = driver_take(&uring->driver, orders, min(io_uring_sq_space_left(&uring->ring), BATCH)));) {
        for (size_t i = 0; i < count; i++) {
            struct io_uring_sqe *sqe = io_uring_get_sqe(&uring->ring);
            if (orders[i].is_cancel) {
                io_uring_prep_cancel(sqe, orders[i].request, 0);
                io_uring_sqe_set_data64(sqe, OF_CANCEL);
            } else {
                prepare(sqe, orders[i].request);
            }
        }
    }
}

/* Returns false if the kernel refuses for now. What it has not taken stays queued, in order, for next time.
 */
static bool submit_all(struct uring *uring) {
    for (;;) {
        fill_queue(uring);
        if (!io_uring_sq_ready(&uring->ring)) return true;
        if (io_uring_submit(&uring->ring) <= 0) return false;
    }
}

/* Returns true if the poll has not answered what was asked, and is to be made again: through a proxy, or
 * after one has answered, on the descriptor itself. */
static bool repeats_poll(struct io_request *request, int result) {
    bool had_proxy = request->needs_proxy;
    if (had_proxy) close(request->proxy_fd);
    request->needs_proxy = !had_proxy && result >= 0 &&
                           !((uint32_t)result & (events_of(request) | POLLERR | POLLHUP | POLLNVAL));
    return request->needs_proxy || (had_proxy && result >= 0);
}

/* Older kernels give -EAGAIN on a non-blocking socket. An -ECANCELED that nobody asked for means that the
 * thread that submitted the request has exited, as one that drove the main pool may. */
static void complete(struct uring *uring, const struct io_uring_cqe *cqe) {
    struct io_request *request = io_uring_cqe_get_data(cqe);
    int result = cqe->res;
    if (request->action == IO_RECV)
        request->was_drained =
            uring->ring.flags & IORING_SETUP_COOP_TASKRUN && !(cqe->flags & IORING_CQE_F_SOCK_NONEMPTY);
    bool was_polling = request->polling;
    if ((was_polling || request->action == IO_POLL) && repeats_poll(request, result)) {
        driver_retry(&uring->driver, request);
        return;
    }
    bool not_ready = result == -EAGAIN && request->action != IO_FILE;
    request->polling = not_ready && request->action != IO_POLL;
    if ((was_polling && result >= 0) || not_ready || result == -EINTR || result == -ECANCELED) {
        driver_retry(&uring->driver, request);
    } else {
        driver_finish(&uring->driver, request, result);
    }
}

/* liburing enters the kernel here only if the ring's flags say that completions are held back or overflowed.
 */
static void reap(struct uring *uring) {
    struct io_uring_cqe *cqes[BATCH];
    for (unsigned count; (count = io_uring_peek_batch_cqe(&uring->ring, cqes, BATCH));) {
        for (unsigned i = 0; i < count; i++) {
            if (cqes[i]->user_data == OF_WAKE) {
                uring->wake_is_armed = false;
                driver_note_wake(&uring->driver);
            } else if (cqes[i]->user_data != OF_CANCEL) {
                complete(uring, cqes[i]);
            }
        }
        io_uring_cq_advance(&uring->ring, count);
    }
}

static void uring_poll(struct driver *driver) {
    struct uring *uring = uring_of(driver);
    bool submitted;
    do {
        submitted = submit_all(uring);
        reap(uring);
    } while (submitted && atomic_load(&driver->orders));
}

static bool arm_wake(struct uring *uring) {
    struct io_uring_sqe *sqe = uring->wake_is_armed ? NULL : io_uring_get_sqe(&uring->ring);
    if (sqe) {
        io_uring_prep_poll_add(sqe, uring->driver.wake_fd, POLLIN);
        io_uring_sqe_set_data64(sqe, OF_WAKE);
        uring->wake_is_armed = true;
    }
    return uring->wake_is_armed;
}

/* What io_uring_submit does before it enters the kernel. Returns the number of entries that the kernel has
 * yet to take; if it takes fewer, it does not wait. Release: pairs with the kernel's load of the tail. */
static unsigned publish_queue(struct io_uring *ring) {
    ring->sq.sqe_head = ring->sq.sqe_tail;
    io_uring_smp_store_release(ring->sq.ktail, ring->sq.sqe_tail);
    return io_uring_sq_ready(ring);
}

/* One system call submits the last requests and waits. It is made here, since not every liburing can pass
 * NO_IOWAIT. */
static void uring_wait(struct driver *driver, int64_t deadline_ns) {
    struct uring *uring = uring_of(driver);
    bool can_be_woken = arm_wake(uring);
    int64_t left_ns = deadline_ns == WEFT_FOREVER ? deadline_ns : deadline_ns - system_now();
    fill_queue(uring);
    if (!can_be_woken || left_ns <= 0 || atomic_load(&driver->orders)) {
        submit_all(uring);
        return;
    }
    struct __kernel_timespec timeout = {left_ns / NS_PER_SECOND, left_ns % NS_PER_SECOND};
    struct io_uring_getevents_arg arg = {.ts = deadline_ns == WEFT_FOREVER ? 0 : (uintptr_t)&timeout};
    unsigned flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG |
                     (uring->ring.features & IORING_FEAT_NO_IOWAIT ? IORING_ENTER_NO_IOWAIT : 0);
    io_uring_enter2((unsigned)uring->ring.ring_fd, publish_queue(&uring->ring), 1, flags, (void *)&arg,
                    sizeof arg);
}

static int uring_descriptor(const struct driver *driver) {
    return uring_of(driver)->ring.ring_fd;
}

const struct backend uring_backend = {uring_create, uring_destroy, uring_poll, uring_wait, uring_descriptor};
