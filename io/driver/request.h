/* One thing that an op asks of the kernel. It lives, with its buffer and descriptor, until its wait record is
 * completed, and that happens only once the kernel has let go of it. */
#pragma once

#include "runtime/task/wait.h"

enum io_action {
    IO_POLL, /* flags are poll(2)'s events; gives the ones that are ready */
    IO_RECV, /* on a socket, blocking or not; flags are recv(2)'s */
    IO_SEND,
    IO_FILE, /* file_request.h */
};

/* Gives what the system call would, with a negative errno, and never -EAGAIN or -EINTR. */
struct io_request {
    struct wait *wait;
    void *buf;
    size_t size;
    int fd;
    uint32_t flags;
    uint8_t action;

    /* The driver's. */
    uint8_t place;         /* under its lock */
    bool cancelled;        /* under its lock */
    bool polling;          /* the action found the descriptor not ready, and waits to be tried again */
    bool needs_proxy;      /* the ring cannot poll the descriptor for these events alone */
    int proxy_fd;          /* then, while it is in the ring: what is polled instead, or -1 */
    bool was_drained;      /* the last receive left nothing, so the next had better wait before it tries */
    struct driver *driver; /* NULL until the first submit */
    struct list link;      /* under its lock */
    struct io_request *sibling;
};

/* Hands the request to this thread's worker, from a guest to another of the task's pool, or from a plain
 * thread to a driver of its own. wait_complete follows. It makes no system call: the worker submits a whole
 * tick's requests at once. */
void io_submit(struct io_request *request);

/* Whether a request made now would have its system call to itself, so that the op may as well make its own.
 */
bool io_would_go_alone(void);

/* Any thread, while the op has not resumed. The request ends with -ECANCELED, unless it has taken effect. */
void io_cancel(struct io_request *request);
