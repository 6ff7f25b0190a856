/* What a poller consists of: an epoll instance (poller.c), and for each descriptor the requests that wait
 * there (readiness.c). */
#pragma once

#include "io/driver/request.h"
#include "runtime/base/lock.h"
#include "runtime/sources.h"

#include <sys/types.h>

/* One descriptor number's. It lasts as long as its poller, so an event that is overtaken by a close finds at
 * worst the next descriptor of that number, whose waiters then try in vain. */
struct interest {
    struct lock lock;
    uint16_t armed; /* what epoll will report, or 0 */
    bool is_added;  /* a guess, since a close takes a descriptor out of epoll without a word */
    struct io_request *waiters;
    struct home *home; /* if the descriptor has that here */
};

/* Takes the lock. */
static inline bool interest_has_waiters(struct interest *interest) {
    lock_acquire(&interest->lock);
    bool found = interest->waiters;
    lock_release(&interest->lock);
    return found;
}

/* Segment n has the interests of the next FIRST_SEGMENT << n numbers, so that none ever moves. */
enum { FIRST_SEGMENT = 64, SEGMENTS = 26 };

struct poller {
    int fd, wake_fd;
    bool is_lasting; /* a pool's; that of a plain thread ends with its weft_wait, and is nobody's home */
    pid_t process;
    atomic_size_t armed; /* interests */
    _Atomic(struct interest *) segments[SEGMENTS];
    atomic_size_t holds; /* one for its maker, and one for each descriptor whose home it is */
};

/* Returns NULL if memory is short, which it never is for a number that has been asked for before. */
struct interest *poller_interest(struct poller *poller, int fd);

/* A forked child shares the epoll instance with its parent, and must leave it alone. */
bool poller_is_inherited(const struct poller *poller);

/* Epoll has reported these events. */
void readiness_deliver(struct poller *poller, int fd, uint32_t events);
