/* Listening and accepting. */
#include "io/net/bound.h"
#include "io/stream.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/base/sized.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

struct weft_listener {
    struct bound bound;
};

weft_listener *weft_listen_(const char *address, const weft_listen_options *options, size_t size) {
    weft_listen_options ours;
    if (sized_read(&ours, sizeof ours, options, size) < 0 || ours.backlog < 0) return fail_with(-EINVAL);
    struct tuning tuning = {ours.keepalive,  ours.receive_buffer, ours.send_buffer,
                            ours.reuse_port, ours.ipv6_only,      ours.nagle};
    weft_listener *listener = bound_open(address, SOCK_STREAM, &tuning);
    if (listener && listen(weft_listener_fd(listener), ours.backlog ? ours.backlog : INT32_MAX) < 0)
        return bound_abandon(&listener->bound, -errno);
    return listener;
}

/* A blocking accept would hold a worker whenever another took the connection first. TCP_NODELAY is refused by
 * what is not TCP, which does no harm. */
weft_listener *weft_listener_from_fd(int fd) {
    int listens = socket_get(fd, SO_ACCEPTCONN);
    if (listens <= 0 || socket_get(fd, SO_TYPE) != SOCK_STREAM)
        return fail_with(listens < 0 ? listens : -EINVAL);
    weft_listener *listener = bound_adopt(fd);
    if (!listener) return NULL;
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return listener;
}

int weft_listener_fd(const weft_listener *listener) {
    return listener ? listener->bound.descriptor.fd : -EINVAL;
}

int weft_listener_address(const weft_listener *listener, weft_address *address) {
    return socket_local_address(weft_listener_fd(listener), address);
}

int weft_listener_port(const weft_listener *listener) {
    weft_address address;
    int error = weft_listener_address(listener, &address);
    return error ? error : weft_address_port(&address);
}

void weft_listener_close(weft_listener *listener) {
    if (listener) descriptor_close(&listener->bound.descriptor);
}

/* Linux reports a connection that died in the queue as an error of the accept. */
static bool is_clients_fault(int error) {
    return error == ECONNABORTED || error == EPROTO || error == EINTR || error == ENETDOWN ||
           error == ENETUNREACH || error == EHOSTDOWN || error == EHOSTUNREACH || error == ENONET;
}

/* The kernel looks for a descriptor before it looks for a connection, so a shortage matters only if one
 * waits. */
static int64_t explain_failure(int listening_fd, int error) {
    if (error != EMFILE && error != ENFILE && error != ENOBUFS && error != ENOMEM) return -error;
    return descriptor_poll(listening_fd, POLLIN) ? ATTEMPT_LATER : -EAGAIN;
}

static int64_t take_connection(int listening_fd, void *conn, size_t size, void *listener) {
    (void)size;
    weft_stream *stream = stream_alloc();
    if (!stream) return -ENOMEM;
    int fd;
    do fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    while (fd < 0 && is_clients_fault(errno));
    if (fd < 0) {
        int error = errno;
        memory_free(stream);
        return explain_failure(listening_fd, error);
    }
    stream_init(stream, fd, ((const weft_listener *)listener)->bound.is_tcp);
    *(weft_stream **)conn = stream;
    return 0;
}

static const struct bound_kind accept_kind = {BOUND_KIND("accept", bound_start), POLLIN, WEFT_MS(20),
                                              take_connection};

weft_op weft_accept(weft_listener *listener, weft_stream **conn) {
    return conn ? bound_op(&accept_kind, listener, conn, 0, listener) : invalid_op();
}
