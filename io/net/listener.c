/* Listening. An accept is a system call after readiness, not a request: so a burst of connections is taken in
 * one poll, and a cancel has no connection to lose. */
#include "io/net/address.h"
#include "io/stream.h"
#include "runtime/base/duration.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/base/sized.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

/* How long an accept waits for descriptors to be freed. The listener stays readable meanwhile. */
enum { BACKOFF_NS = 20000000 };

struct weft_listener {
    struct descriptor descriptor;
    struct use accepting;
};

static void destroy(struct descriptor *descriptor) {
    memory_free(container_of(descriptor, weft_listener, descriptor));
}

/* Accepted sockets inherit TCP_NODELAY. */
static int open_socket(const struct address *address, const weft_listen_options *options) {
    int on = 1, fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) return -errno;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        bind(fd, (const struct sockaddr *)&address->storage, address->size) == 0 &&
        listen(fd, options->backlog ? options->backlog : INT32_MAX) == 0)
        return fd;
    int error = -errno;
    close(fd);
    return error;
}

weft_listener *weft_listen_(const char *address, const weft_listen_options *options, size_t size) {
    weft_listen_options copy;
    struct address parsed;
    if (sized_read(&copy, sizeof copy, options, size) < 0 || copy.backlog < 0 ||
        address_parse(address, &parsed) < 0)
        return fail_with(-EINVAL);
    weft_listener *listener = memory_zeroed(sizeof *listener);
    if (!listener) return NULL;
    int fd = open_socket(&parsed, &copy);
    if (fd < 0) {
        memory_free(listener);
        return fail_with(fd);
    }
    descriptor_init(&listener->descriptor, fd, destroy);
    return listener;
}

int weft_listener_port(const weft_listener *listener) {
    struct sockaddr_in6 address = {0}; /* the port has the same place in IPv4 */
    socklen_t size = sizeof address;
    if (!listener) return -EINVAL;
    if (getsockname(listener->descriptor.fd, (struct sockaddr *)&address, &size) < 0) return -errno;
    return ntohs(address.sin6_port);
}

void weft_listener_close(weft_listener *listener) {
    if (listener) descriptor_close(&listener->descriptor);
}

static int take_connection(int listening_fd, weft_stream **conn) {
    weft_stream *stream = stream_alloc();
    if (!stream) return -ENOMEM;
    int fd;
    do fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC);
    while (fd < 0 && (errno == ECONNABORTED || errno == EPROTO || errno == EINTR));
    if (fd < 0) {
        int error = -errno;
        memory_free(stream);
        return error;
    }
    stream_init(stream, fd);
    *conn = stream;
    return 0;
}

/* While it backs off it polls for no event, so that a close still ends it at once. */
static weft_step_ attempt(struct wait *wait) {
    struct use *use = wait->object;
    int result = take_connection(use->request.fd, wait->arg.pointer);
    if (result != -EMFILE && result != -ENFILE && result != -ENOBUFS)
        return result == -EAGAIN ? use_await_ready(use, POLLIN) : use_end(use, result);
    if (wait->mode == WAIT_BLOCK) wait_set_alarm(wait, time_after(weft_now(), BACKOFF_NS));
    return use_await_ready(use, 0);
}

static weft_step_ accept_start(struct wait *wait, weft_op *op) {
    weft_listener *listener = op->arg_[0].pointer;
    wait->arg = op->arg_[1];
    if (!listener || !wait->arg.pointer) return step_ready(-EINVAL);
    int error = use_begin_any(&listener->accepting, &listener->descriptor, wait);
    if (error) return step_ready(error);
    return wait->mode == WAIT_ARM ? use_await_ready(wait->object, POLLIN) : attempt(wait);
}

static weft_step_ accept_resume(struct wait *wait) {
    weft_step_ step;
    return wait_alarm_rang(wait) || use_is_ready(wait->object, &step) ? attempt(wait) : step;
}

static void hold(const weft_op *op, bool held) {
    weft_listener *listener = op->arg_[0].pointer;
    if (listener) descriptor_hold(&listener->descriptor, held);
}

static const op_kind accept_kind = {
    .name = "accept",
    .flags = OP_EXTERNAL | OP_SELECTS,
    .pointers = OP_POINTER(1),
    .start = accept_start,
    .cancel = use_cancel,
    .resume = accept_resume,
    .hold = hold,
};

weft_op weft_accept(weft_listener *listener, weft_stream **conn) {
    return (weft_op){&accept_kind, .arg_ = {{listener}, {conn}}};
}
