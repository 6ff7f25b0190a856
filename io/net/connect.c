/* Connecting, as in RFC 8305: the next address starts when one fails or has had its stagger, the attempts run
 * side by side in one select, and the first to succeed wins. */
#include "io/net/resolve.h"
#include "io/net/socket.h"
#include "io/stream.h"
#include "runtime/base/duration.h"
#include "runtime/base/sized.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_STAGGER_NS WEFT_MS(250)

/* A Unix listener whose backlog is full refuses with EAGAIN, and no poll tells when it has room. */
#define BACKLOG_BACKOFF_NS WEFT_MS(2)

struct connecting {
    struct endpoint endpoint;
    struct tuning tuning;
    weft_address from;
    int64_t stagger_ns;
    weft_stream **conn;

    weft_address addresses[MOST_ADDRESSES];
    int64_t count, next;
    int64_t next_start_ns;
    int attempts[MOST_ADDRESSES]; /* the sockets that are connecting */
    size_t running, which;
    int error; /* the most telling so far */
};

static int open_attempt(const struct connecting *self, const weft_address *to) {
    if (self->from.size && address_family(&self->from) != address_family(to)) return -EAFNOSUPPORT;
    int fd = socket_open(address_family(to), SOCK_STREAM, &self->tuning);
    if (fd < 0) return fd;
    if (self->from.size && bind(fd, address_raw(&self->from), self->from.size) < 0)
        return socket_abandon(fd, -errno);
    bool is_under_way = connect(fd, address_raw(to), to->size) == 0 || errno == EINPROGRESS;
    return is_under_way ? fd : socket_abandon(fd, -errno);
}

/* That this machine lacks a family says less than whatever happened to the other. */
static void note_failure(struct connecting *self, int error) {
    int so_far = self->error;
    if (!so_far || so_far == -EAFNOSUPPORT || so_far == -EADDRNOTAVAIL || so_far == -ENETUNREACH)
        self->error = error;
    self->next_start_ns = 0;
}

static void start_what_is_due(struct connecting *self) {
    while (self->next < self->count && self->next_start_ns <= weft_now()) {
        int fd = open_attempt(self, &self->addresses[self->next]);
        self->next_start_ns = time_after(weft_now(), fd == -EAGAIN ? BACKLOG_BACKOFF_NS : self->stagger_ns);
        if (fd == -EAGAIN && address_family(&self->addresses[self->next]) == AF_UNIX) return;
        self->next++;
        if (fd < 0) note_failure(self, fd);
        if (fd >= 0) self->attempts[self->running++] = fd;
    }
}

/* Returns how many ops there are to select over: the attempts, and then the time for the next. */
static size_t list_news(const struct connecting *self, weft_op *ops) {
    for (size_t i = 0; i < self->running; i++) ops[i] = weft_ready(self->attempts[i], POLLOUT);
    if (self->next == self->count) return self->running;
    ops[self->running] = weft_sleep_until(self->next_start_ns);
    return self->running + 1;
}

/* Returns true if the attempt that has ended is the connection. */
static bool judge_attempt(struct connecting *self) {
    int fd = self->attempts[self->which];
    self->attempts[self->which] = self->attempts[--self->running];
    int error = socket_get(fd, SO_ERROR);
    weft_stream *stream = error ? NULL : stream_alloc();
    if (!stream) {
        note_failure(self, socket_abandon(fd, error ? -abs(error) : -ENOMEM));
        return false;
    }
    stream_init(stream, fd, socket_is_tcp(fd));
    *self->conn = stream;
    return true;
}

WEFT_ASYNC(connecting) {
    WEFT_AWAIT(self->count, WEFT_CALL(resolve, .endpoint = self->endpoint, .addresses = self->addresses,
                                      .capacity = MOST_ADDRESSES));
    if (self->count < 0) WEFT_RETURN(self->count == WEFT_NOT_STARTED ? -ENOMEM : self->count);
    for (;;) {
        start_what_is_due(self);
        weft_op ops[MOST_ADDRESSES + 1];
        size_t count = list_news(self, ops);
        if (count == 0) WEFT_RETURN(self->error);
        WEFT_TRY(weft_select(ops, count, &self->which));
        if (self->which < self->running && judge_attempt(self)) WEFT_RETURN(0);
    }
}
WEFT_FINALLY {
    for (size_t i = 0; i < self->running; i++) close(self->attempts[i]);
}
WEFT_END

enum { ADDRESS, OPTIONS, OPTIONS_SIZE, CONN };

static int prepare(struct connecting *frame, const weft_op *op) {
    weft_connect_options options;
    if (sized_read(&options, sizeof options, op->arg_[OPTIONS].constant, op->arg_[OPTIONS_SIZE].size) < 0)
        return -EINVAL;
    frame->tuning = (struct tuning){options.keepalive, options.receive_buffer, options.send_buffer,
                                    .nagle = options.nagle};
    frame->stagger_ns = options.stagger ? options.stagger : DEFAULT_STAGGER_NS;
    frame->conn = op->arg_[CONN].pointer;
    if (!tuning_is_valid(&frame->tuning)) return -EINVAL;
    int error = options.from ? weft_address_parse(options.from, &frame->from) : 0;
    return error ? error : endpoint_parse(op->arg_[ADDRESS].constant, &frame->endpoint);
}

static weft_step_ connect_start(struct wait *wait, weft_op *op) {
    weft_co co = WEFT_CO(connecting);
    int error = prepare(co.arg_, op);
    return error ? step_ready(error) : wait_delegate(wait, co);
}

static const op_kind connect_kind = {
    .name = "connect",
    .flags = OP_EXTERNAL,
    .pointers = OP_POINTER(CONN),
    .start = connect_start,
};

weft_op weft_connect_(const char *address, const weft_connect_options *options, size_t size,
                      weft_stream **conn) {
    if (!conn) return invalid_op();
    return (weft_op){&connect_kind,
                     .arg_ = {{.constant = address}, {.constant = options}, {.size = size}, {conn}}};
}
