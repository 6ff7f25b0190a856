/* A file descriptor that ops use while any thread may close it.
 *
 * Closing cancels the ops. The descriptor itself is closed, and the object around it freed, only when the
 * last of them has ended, so that none ever reaches a stranger that was given the same number. */
#pragma once

#include "io/driver/request.h"
#include "runtime/base/lock.h"

struct descriptor {
    struct lock lock;
    int fd;
    unsigned holds; /* one for the handle, and one for each use and each select */
    bool closed;
    struct list uses;
    void (*destroy)(struct descriptor *descriptor); /* frees the object; fd has been closed */
};

/* One op's use of a descriptor, from its start to its end, through any number of requests. It is the op's
 * wait.object. One that is embedded in the object, zeroed at first, admits one op at a time. */
struct use {
    struct io_request request;
    struct descriptor *descriptor;
    struct list link;
    bool is_allocated;
};

void descriptor_init(struct descriptor *descriptor, int fd, void (*destroy)(struct descriptor *descriptor));

/* Releases the handle. */
void descriptor_close(struct descriptor *descriptor);

/* For op_kind.hold. */
void descriptor_hold(struct descriptor *descriptor, bool held);

/* Whether any op uses it. */
bool descriptor_is_used(struct descriptor *descriptor);

/* Returns 0, -EBUSY if another op has this use, or -EBADF. */
int use_begin(struct use *use, struct descriptor *descriptor, struct wait *wait);

/* For objects that any number of ops may use at once: the same, with a new use if this one is taken. */
int use_begin_any(struct use *use, struct descriptor *descriptor, struct wait *wait);

/* Each of the following ends the use, unless it returns pending. After that the object may be gone. */

/* Submits the use's request, whose action, flags and buffer are filled in. */
weft_step_ use_submit(struct use *use);

/* After an attempt gave -EAGAIN: waits for these events of poll(2), as far as the mode allows. */
weft_step_ use_await_ready(struct use *use, uint32_t events);

/* Gives the result; or -EBADF for an op that a close has cancelled. */
weft_step_ use_end(struct use *use, int64_t result);

/* In resume, after use_await_ready: returns true if the op is to attempt again. Otherwise the use has ended,
 * and *step is what resume returns. */
bool use_is_ready(struct use *use, weft_step_ *step);

/* For op_kind.cancel. */
void use_cancel(struct wait *wait);
