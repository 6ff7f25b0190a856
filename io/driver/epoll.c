/* The epoll backend. It makes each request's system call itself, and watches the descriptor only while that
 * would block. Registrations are one-shot, since a task's next op may come from another worker; and armed
 * only while a request waits, so that none speaks of a descriptor that has since been closed. */
#include "io/driver/backend.h"
#include "runtime/base/duration.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BATCH = 256 };

struct poller {
    struct driver driver;
    int fd;
    struct io_request **waiting; /* for each descriptor, a list through `sibling` */
    size_t capacity;
};

static struct poller *poller_of(const struct driver *driver) {
    return container_of(driver, struct poller, driver);
}

static struct driver *poller_create(int wake_fd, unsigned entries) {
    (void)entries;
    struct poller *poller = memory_zeroed(sizeof *poller);
    if (!poller) return NULL;
    poller->driver.backend = &epoll_backend;
    poller->fd = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event wake = {EPOLLIN, {.fd = wake_fd}};
    if (poller->fd >= 0 && epoll_ctl(poller->fd, EPOLL_CTL_ADD, wake_fd, &wake) == 0) return &poller->driver;
    int error = -errno;
    if (poller->fd >= 0) close(poller->fd);
    memory_free(poller);
    return fail_with(error);
}

static void poller_destroy(struct driver *driver) {
    close(poller_of(driver)->fd);
    memory_free(poller_of(driver)->waiting);
}

static int64_t attempt(const struct io_request *request, uint32_t ready) {
    if (request->action == IO_POLL) return ready ? (int64_t)ready : -EAGAIN;
    int flags = (int)request->flags | MSG_DONTWAIT;
    ssize_t result = request->action == IO_RECV ? recv(request->fd, request->buf, request->size, flags)
                                                : send(request->fd, request->buf, request->size, flags);
    return result < 0 ? -errno : result;
}

static bool make_room(struct poller *poller, size_t fd) {
    if (fd < poller->capacity) return true;
    size_t capacity = 2 * (fd + 1), entry = sizeof(struct io_request *);
    struct io_request **waiting = memory_zeroed(capacity * entry);
    if (!waiting) return false;
    if (poller->waiting) memcpy(waiting, poller->waiting, poller->capacity * entry);
    memory_free(poller->waiting);
    poller->waiting = waiting;
    poller->capacity = capacity;
    return true;
}

/* Arms the descriptor for those that wait on it. If epoll refuses it for being a plain file, it is ready. */
static void arm(struct poller *poller, int fd) {
    struct epoll_event event = {EPOLLONESHOT, {.fd = fd}};
    for (const struct io_request *request = poller->waiting[fd]; request; request = request->sibling)
        event.events |= events_of(request);
    if (epoll_ctl(poller->fd, EPOLL_CTL_MOD, fd, &event) == 0) return;
    if (errno == ENOENT && epoll_ctl(poller->fd, EPOLL_CTL_ADD, fd, &event) == 0) return;
    int error = -errno;
    while (poller->waiting[fd]) {
        struct io_request *request = poller->waiting[fd];
        poller->waiting[fd] = request->sibling;
        driver_finish(&poller->driver, request, error == -EPERM ? (int64_t)events_of(request) : error);
    }
}

static void begin(struct poller *poller, struct io_request *request) {
    int64_t result = request->fd < 0 ? -EBADF : attempt(request, 0);
    if (result == -EAGAIN && !make_room(poller, (size_t)request->fd)) result = -ENOMEM;
    if (result != -EAGAIN) {
        driver_finish(&poller->driver, request, result);
        return;
    }
    request->sibling = poller->waiting[request->fd];
    poller->waiting[request->fd] = request;
    arm(poller, request->fd);
}

/* The descriptor may be closed as soon as its last request is finished, so that comes last. */
static void cancel(struct poller *poller, struct io_request *request) {
    int fd = request->fd;
    struct io_request **place = &poller->waiting[fd];
    while (*place != request) place = &(*place)->sibling;
    *place = request->sibling;
    if (poller->waiting[fd]) {
        arm(poller, fd);
    } else {
        epoll_ctl(poller->fd, EPOLL_CTL_DEL, fd, NULL);
    }
    driver_finish(&poller->driver, request, -ECANCELED);
}

static void serve_ready(struct poller *poller, int fd, uint32_t events) {
    for (struct io_request **place = &poller->waiting[fd]; *place;) {
        struct io_request *request = *place;
        uint32_t ready = events & (events_of(request) | POLLERR | POLLHUP);
        int64_t result = ready ? attempt(request, ready) : -EAGAIN;
        if (result == -EAGAIN) {
            place = &request->sibling;
        } else {
            *place = request->sibling;
            driver_finish(&poller->driver, request, result);
        }
    }
    if (poller->waiting[fd]) arm(poller, fd);
}

/* Orders are taken one by one, since carrying one out may finish the request of the next. */
static void poller_poll(struct driver *driver) {
    struct poller *poller = poller_of(driver);
    struct order order;
    for (size_t left = atomic_load(&driver->orders); left > 0 && driver_take(driver, &order, 1); left--) {
        if (order.is_cancel) cancel(poller, order.request);
        if (!order.is_cancel) begin(poller, order.request);
    }
    struct epoll_event events[BATCH];
    for (int i = 0, count = epoll_wait(poller->fd, events, BATCH, 0); i < count; i++) {
        if (events[i].data.fd == driver->wake_fd) driver_note_wake(driver);
        if (events[i].data.fd != driver->wake_fd) serve_ready(poller, events[i].data.fd, events[i].events);
    }
}

/* epoll_wait counts in milliseconds, so the sleep is in ppoll. */
static void poller_wait(struct driver *driver, int64_t deadline_ns) {
    if (atomic_load(&driver->orders)) driver_wake(driver);
    struct timespec timeout = timespec_of(deadline_ns - system_now());
    struct pollfd events = {.fd = poller_of(driver)->fd, .events = POLLIN};
    if (deadline_ns > 0) ppoll(&events, 1, deadline_ns == WEFT_FOREVER ? NULL : &timeout, NULL);
}

static int poller_descriptor(const struct driver *driver) {
    return poller_of(driver)->fd;
}

const struct backend epoll_backend = {poller_create, poller_destroy, poller_poll, poller_wait,
                                      poller_descriptor};
