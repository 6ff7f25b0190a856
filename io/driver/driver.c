#include "io/driver/backend.h"
#include "runtime/base/memory.h"
#include "runtime/observe/trace.h"
#include "runtime/runtime.h"
#include "runtime/scheduler/schedule.h"
#include "runtime/task/block.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* io_request.place */
enum { DONE, FRESH, TAKEN, TAKEN_AND_TO_CANCEL };

/* A sandbox refuses io_uring with EPERM, EACCES or ENOSYS, and a small limit of locked memory with ENOMEM.
 * Only a runtime's first driver may fall back, so that all are of one kind. */
static struct driver *create(int wake_fd, weft_driver *kind, unsigned entries) {
    struct driver *driver = *kind == WEFT_DRIVER_EPOLL ? NULL : uring_backend.create(wake_fd, entries);
    if (*kind == WEFT_DRIVER_AUTO) *kind = driver ? WEFT_DRIVER_URING : WEFT_DRIVER_EPOLL;
    return *kind == WEFT_DRIVER_EPOLL ? epoll_backend.create(wake_fd, entries) : driver;
}

struct driver *driver_new(struct worker *worker, weft_driver *kind, unsigned entries) {
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) return NULL;
    struct driver *driver = create(wake_fd, kind, entries);
    if (!driver) {
        int error = errno;
        close(wake_fd);
        errno = error;
        return NULL;
    }
    driver->worker = worker;
    driver->wake_fd = wake_fd;
    list_init(&driver->fresh);
    list_init(&driver->to_cancel);
    return driver;
}

void driver_free(struct driver *driver) {
    driver->backend->destroy(driver);
    close(driver->wake_fd);
    memory_free(driver);
}

/* Under the lock, so no read-modify-write is needed. Relaxed: a thread that adds to another worker's counts
 * then unparks it, and that exchange pairs with the one in worker_attach. */
static void adjust(atomic_size_t *count, int change) {
    atomic_store_explicit(count, atomic_load(count) + (size_t)change, memory_order_relaxed);
}

static void add_order(struct driver *driver, struct io_request *request, uint8_t place) {
    request->place = place;
    list_append(place == FRESH ? &driver->fresh : &driver->to_cancel, &request->link);
    adjust(&driver->orders, 1);
}

/* Returns whether it was in a list. */
static bool drop_order(struct driver *driver, struct io_request *request) {
    if (request->place != FRESH && request->place != TAKEN_AND_TO_CANCEL) return false;
    list_remove(&request->link);
    adjust(&driver->orders, -1);
    return true;
}

/* There is a new order. */
static void rouse(struct driver *driver) {
    if (unlikely(!driver->worker)) {
        driver_wake(driver);
    } else if (unlikely(driver->worker != context.worker)) {
        worker_unpark(driver->worker);
    }
}

void io_submit(struct io_request *request) {
    weft_task *task = wait_task(request->wait);
    struct driver *driver = likely(task->pool) ? worker_for(task->pool)->driver : host_driver(task);
    request->driver = driver;
    if (unlikely(!driver)) {
        wait_complete(request->wait, -errno);
        return;
    }
    request->polling = request->needs_proxy = false;
    lock_acquire(&driver->lock);
    request->cancelled = false;
    add_order(driver, request, FRESH);
    adjust(&driver->active, 1);
    lock_release(&driver->lock);
    rouse(driver);
}

/* One kernel serves all of the pool's drivers alike. */
bool io_takes_file_call(const weft_pool *pool, enum file_call call) {
    return pool->workers[0].driver->file_calls & 1U << call;
}

/* Under the lock, which it lets go. */
static void finish_and_unlock(struct driver *driver, struct io_request *request, int64_t result) {
    drop_order(driver, request);
    request->place = DONE;
    adjust(&driver->active, -1);
    lock_release(&driver->lock);
    wait_complete(request->wait, result);
}

void io_cancel(struct io_request *request) {
    struct driver *driver = request->driver;
    if (!driver || (driver->worker && runtime_is_forked(driver->worker->pool->runtime))) return;
    lock_acquire(&driver->lock);
    if (request->place == FRESH) {
        finish_and_unlock(driver, request, -ECANCELED);
        return;
    }
    bool is_news = request->place == TAKEN && !request->cancelled;
    if (is_news) {
        request->cancelled = true;
        add_order(driver, request, TAKEN_AND_TO_CANCEL);
    }
    lock_release(&driver->lock);
    if (is_news) rouse(driver);
}

size_t driver_take(struct driver *driver, struct order *orders, size_t limit) {
    if (!atomic_load(&driver->orders)) return 0;
    lock_acquire(&driver->lock);
    size_t count = min(limit, atomic_load(&driver->orders));
    for (size_t i = 0; i < count; i++) {
        bool is_cancel = !list_is_empty(&driver->to_cancel);
        struct list *link = is_cancel ? driver->to_cancel.next : driver->fresh.next;
        list_remove(link);
        orders[i] = (struct order){container_of(link, struct io_request, link), is_cancel};
        orders[i].request->place = TAKEN;
    }
    adjust(&driver->orders, -(int)count);
    lock_release(&driver->lock);
    return count;
}

void driver_finish(struct driver *driver, struct io_request *request, int64_t result) {
    if (driver->worker) trace_instant(driver->worker->pool, TRACE_IO, request->wait->kind->name, result);
    lock_acquire(&driver->lock);
    finish_and_unlock(driver, request, result);
}

void driver_retry(struct driver *driver, struct io_request *request) {
    lock_acquire(&driver->lock);
    if (request->cancelled) {
        finish_and_unlock(driver, request, -ECANCELED);
        return;
    }
    add_order(driver, request, FRESH);
    lock_release(&driver->lock);
}

/* Only the worker, which is awake, may take a wake back. The watch could take one that the worker is about to
 * sleep for. */
void driver_note_wake(struct driver *driver) {
    eventfd_t count;
    if (!driver->worker || context.worker == driver->worker || context.simulation)
        eventfd_read(driver->wake_fd, &count);
}

bool driver_has_one_for_wait(const struct driver *driver) {
    return driver->backend == &uring_backend && atomic_load(&driver->orders) == 1;
}

bool io_would_go_alone(void) {
    const struct worker *worker = context.worker;
    return worker && !ring_length(&worker->ring) && !atomic_load(&worker->lifo) &&
           !atomic_load(&worker->driver->orders);
}

bool driver_is_active(const struct driver *driver) {
    return atomic_load(&driver->active);
}

/* Relaxed, for woken: it pairs with nothing. If it is missed, one wait returns early. */
void driver_poll(struct driver *driver) {
    if ((!driver_is_active(driver) && !atomic_load(&driver->woken)) || !lock_try(&driver->busy)) return;
    atomic_store_explicit(&driver->woken, false, memory_order_relaxed);
    driver->backend->poll(driver);
    lock_release(&driver->busy);
}

void driver_wait(struct driver *driver, int64_t deadline_ns) {
    lock_acquire(&driver->busy);
    driver->backend->wait(driver, deadline_ns);
    atomic_store_explicit(&driver->woken, true, memory_order_relaxed); /* as in driver_poll */
    lock_release(&driver->busy);
}

void driver_wake(struct driver *driver) {
    eventfd_write(driver->wake_fd, 1);
}

int driver_descriptor(const struct driver *driver) {
    return driver->backend->descriptor(driver);
}
