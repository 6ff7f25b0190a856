/* Requests that wait for a descriptor to be ready.
 *
 * As a rule a wait calls epoll_ctl, which looks at the descriptor and reports it if it is ready already. The
 * registration is one-shot, and ends with the last waiter, so that none speaks of a descriptor that has since
 * been closed.
 *
 * The exception is what a server does all day: waiting for input, on a descriptor that Weft owns, in the same
 * pool as last time. There the descriptor is at home. It stays registered, edge-triggered, and its edges are
 * counted. A request notes the count when it is woken, and then takes input until none is left. If the count
 * is the same when it comes back, any input since has an edge still to be delivered, so it waits with no
 * system call. If not, it tries again. Each request has its own note, so none can use up another's edge.
 *
 * A descriptor's lock is taken before an interest's. */
#include "io/driver/poller.h"
#include "runtime/observe/trace.h"
#include "runtime/scheduler/schedule.h"
#include "runtime/task/block.h"

#include <poll.h>

/* The events of poll(2) and of epoll have the same values. */
enum {
    UNASKED_EVENTS = POLLERR | POLLHUP,
    SUSPECT_EVENTS = POLLPRI | POLLRDHUP | UNASKED_EVENTS,
    HOME_EVENTS = POLLIN | SUSPECT_EVENTS,
};

/* The request has waited, and is in no list any more. */
static void finish(struct io_request *request, int64_t result) {
    weft_pool *pool = wait_task(request->wait)->pool;
    if (likely(pool)) trace_instant(pool, TRACE_IO, request->wait->kind->name, result);
    wait_complete(request->wait, result);
}

/* A function that is given an interest is called with its lock held. */

static uint32_t wanted_events(const struct interest *interest) {
    uint32_t events = interest->home ? HOME_EVENTS : 0;
    for (const struct io_request *request = interest->waiters; request; request = request->sibling)
        events |= request->flags | UNASKED_EVENTS;
    return events;
}

static void note_armed(struct poller *poller, struct interest *interest, uint32_t events) {
    if (events && !interest->armed) atomic_fetch_add(&poller->armed, 1);
    if (!events && interest->armed) atomic_fetch_sub(&poller->armed, 1);
    interest->armed = (uint16_t)events;
}

static int control(const struct poller *poller, int operation, int fd, uint32_t events) {
    return epoll_ctl(poller->fd, operation, fd, &(struct epoll_event){events, {.fd = fd}}) ? -errno : 0;
}

/* Tells epoll what is wanted now. Returns 0 or an error. */
static int arm(struct poller *poller, struct interest *interest, int fd) {
    uint32_t events = wanted_events(interest), how = interest->home ? EPOLLET : EPOLLONESHOT;
    int error = 0;
    if (events) {
        error = control(poller, interest->is_added ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, events | how);
        if (error == -ENOENT) error = control(poller, EPOLL_CTL_ADD, fd, events | how);
        if (error == -EEXIST) error = control(poller, EPOLL_CTL_MOD, fd, events | how);
    } else if (interest->is_added) {
        control(poller, EPOLL_CTL_DEL, fd, 0);
    }
    interest->is_added = events && !error;
    note_armed(poller, interest, error ? 0 : events);
    return error;
}

/* Moves the waiters that these events answer to the front of a list. */
static struct io_request *take_answered(struct interest *interest, uint32_t events, struct io_request *list) {
    for (struct io_request **place = &interest->waiters; *place;) {
        struct io_request *request = *place;
        if (!(events & (request->flags | UNASKED_EVENTS))) {
            place = &request->sibling;
            continue;
        }
        *place = request->sibling;
        if (request->is_at_home && interest->home) request->edges = interest->home->edges;
        request->sibling = list;
        list = request;
    }
    return list;
}

/* Completes the list once the lock is let go. After an error of `arm` nobody can stay: the others are woken
 * too, and meet it when they come back. */
static void unlock_and_wake(struct interest *interest, struct io_request *list, uint32_t events, int error) {
    if (unlikely(error)) {
        events |= POLLERR;
        list = take_answered(interest, events, list);
    }
    lock_release(&interest->lock);
    for (struct io_request *next; list; list = next) {
        next = list->sibling;
        finish(list, events & (list->flags | UNASKED_EVENTS));
    }
}

void readiness_deliver(struct poller *poller, int fd, uint32_t events) {
    struct interest *interest = poller_interest(poller, fd);
    lock_acquire(&interest->lock);
    struct home *home = interest->home;
    if (likely(home)) home->edges++;
    if (unlikely(events & SUSPECT_EVENTS) && home) home->is_suspect = true;
    struct io_request *woken = take_answered(interest, events, NULL);

    /* At home, events that a waiter has added stay until they are reported in vain. */
    bool rearms = home ? !woken && interest->armed != wanted_events(interest) : interest->waiters != NULL;
    int error = unlikely(rearms) ? arm(poller, interest, fd) : 0;
    if (!home && !rearms) note_armed(poller, interest, 0);
    unlock_and_wake(interest, woken, events, error);
}

void home_leave(struct home *home, int fd) {
    struct poller *poller = home->poller;
    if (!poller) return;
    if (!poller_is_inherited(poller)) {
        struct interest *interest = poller_interest(poller, fd);
        lock_acquire(&interest->lock);
        interest->home = NULL;
        unlock_and_wake(interest, NULL, 0, arm(poller, interest, fd));
    }
    home->poller = NULL;
    poller_release(poller);
}

/* A descriptor follows its reader to another pool, or leaves for a plain thread, unless somebody still waits
 * where it is. */
static void leave_if_elsewhere(struct home *home, struct poller *poller, int fd) {
    if (likely(home->poller == poller) || !home->poller) return;
    if (poller_is_inherited(home->poller) || !interest_has_waiters(poller_interest(home->poller, fd)))
        home_leave(home, fd);
}

/* No note that a request took before can match the count from now on. */
static void move_in(struct poller *poller, struct interest *interest, struct home *home) {
    atomic_fetch_add(&poller->holds, 1);
    home->poller = poller;
    home->edges++;
    interest->home = home;
}

static void add_waiter(struct interest *interest, struct io_request *request) {
    request->sibling = interest->waiters;
    interest->waiters = request;
}

/* Returns 0 if the request waits, or what it gives. Epoll refuses a plain file, which is always ready. */
static int64_t register_waiter(struct interest *interest, struct io_request *request, struct home *home) {
    struct poller *poller = request->poller;
    if (home && !home->poller && poller->is_lasting) move_in(poller, interest, home);
    request->is_at_home = home && home->poller == poller;
    add_waiter(interest, request);
    int error = arm(poller, interest, request->fd);
    if (!error) return 0;
    interest->waiters = request->sibling;
    return error == -EPERM ? (int64_t)(request->flags | POLLIN) : error;
}

/* The same for a drained request whose descriptor is at home here, with no system call. */
static int64_t await_edge(struct interest *interest, struct io_request *request) {
    bool has_missed_one = request->edges != interest->home->edges;
    request->edges = interest->home->edges;
    request->is_at_home = true;
    if (likely(!has_missed_one)) add_waiter(interest, request);
    return has_missed_one ? POLLIN : 0;
}

void readiness_await(struct io_request *request, uint32_t events, struct home *home) {
    weft_task *task = wait_task(request->wait);
    weft_pool *pool = task->pool;
    struct poller *poller = likely(pool) ? pool->poller : host_poller(task);
    struct interest *interest = poller ? poller_interest(poller, request->fd) : NULL;
    if (unlikely(!interest)) {
        wait_complete(request->wait, -errno);
        return;
    }
    bool is_drained = request->is_drained;
    request->is_drained = false;
    request->poller = poller;
    request->flags = events;
    if (events != POLLIN) home = NULL;
    if (home) leave_if_elsewhere(home, poller, request->fd);

    lock_acquire(&interest->lock);
    bool edges_tell_all =
        is_drained && home && interest->home == home && interest->armed && !home->is_suspect;
    int64_t result =
        likely(edges_tell_all) ? await_edge(interest, request) : register_waiter(interest, request, home);
    unlock_and_wake(interest, NULL, 0, result < 0 ? (int)result : 0);
    if (unlikely(result)) wait_complete(request->wait, result);
    if (unlikely(pool && !own_worker(pool)) && !idle_has_lookout(&pool->idle)) pool_notify(pool);
}

/* The descriptor may be closed as soon as the request has ended, so epoll is told first. */
void readiness_cancel(struct io_request *request) {
    struct poller *poller = request->poller;
    if (!poller || poller_is_inherited(poller)) return;
    struct interest *interest = poller_interest(poller, request->fd);
    lock_acquire(&interest->lock);
    struct io_request **place = &interest->waiters;
    while (*place && *place != request) place = &(*place)->sibling;
    bool was_waiting = *place;
    if (was_waiting) *place = request->sibling;
    int error = was_waiting && !interest->home ? arm(poller, interest, request->fd) : 0;
    unlock_and_wake(interest, NULL, 0, error);
    if (was_waiting) finish(request, -ECANCELED);
}
