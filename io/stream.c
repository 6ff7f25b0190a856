/* Streams. A read or write that may wait goes to the driver; one that may not is a system call here. */
#include "io/stream.h"

#include "runtime/base/error.h"
#include "runtime/base/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

static void destroy(struct descriptor *descriptor) {
    memory_free(container_of(descriptor, weft_stream, descriptor));
}

weft_stream *stream_alloc(void) {
    return memory_zeroed(sizeof(weft_stream));
}

void stream_init(weft_stream *stream, int fd) {
    descriptor_init(&stream->descriptor, fd, destroy);
}

weft_stream *weft_stream_from_fd(int fd) {
    if (fcntl(fd, F_GETFD) < 0) return NULL;
    weft_stream *stream = stream_alloc();
    if (stream) stream_init(stream, fd);
    return stream;
}

void weft_stream_close(weft_stream *stream) {
    if (stream) descriptor_close(&stream->descriptor);
}

int weft_stream_shutdown(weft_stream *stream, int how) {
    if (!stream) return -EINVAL;
    return shutdown(stream->descriptor.fd, how) < 0 ? -errno : 0;
}

uint64_t weft_stream_written(const weft_stream *stream) {
    return stream ? atomic_load(&stream->written) : 0;
}

static int begin(struct wait *wait, const weft_op *op, bool writes) {
    weft_stream *stream = op->arg_[0].pointer;
    if (!stream || op->arg_[2].size > INT64_MAX || (!op->arg_[1].pointer && op->arg_[2].size)) return -EINVAL;
    struct use *use = writes ? &stream->writing : &stream->reading;
    int error = use_begin(use, &stream->descriptor, wait);
    if (error) return error;
    use->request.buf = op->arg_[1].pointer;
    use->request.size = op->arg_[2].size;
    return 0;
}

static weft_step_ read_start(struct wait *wait, weft_op *op) {
    int error = begin(wait, op, false);
    if (error) return step_ready(error);
    struct use *use = wait->object;
    struct io_request *request = &use->request;
    if (request->size == 0) return use_end(use, 0);
    if (wait->mode == WAIT_BLOCK) {
        request->action = IO_RECV;
        request->flags = 0;
        return use_submit(use);
    }
    if (wait->mode == WAIT_ARM) return use_await_ready(use, POLLIN);
    ssize_t size = recv(request->fd, request->buf, request->size, MSG_DONTWAIT);
    return size < 0 && errno == EAGAIN ? use_await_ready(use, POLLIN)
                                       : use_end(use, size < 0 ? -errno : size);
}

static weft_step_ read_resume(struct wait *wait) {
    weft_step_ step;
    if (wait->mode == WAIT_ARM && !use_is_ready(wait->object, &step)) return step;
    return use_end(wait->object, wait->result);
}

static void hold(const weft_op *op, bool held) {
    weft_stream *stream = op->arg_[0].pointer;
    if (stream) descriptor_hold(&stream->descriptor, held);
}

static const op_kind read_kind = {
    .name = "read",
    .flags = OP_EXTERNAL | OP_SELECTS,
    .pointers = OP_POINTER(1),
    .start = read_start,
    .cancel = use_cancel,
    .resume = read_resume,
    .hold = hold,
};

weft_op weft_read(weft_stream *stream, void *buf, size_t size) {
    return (weft_op){&read_kind, .arg_ = {{stream}, {buf}, {.size = size}}};
}

/* wait.stage of a write. Its wait.arg has the size asked for. */
enum { WRITES_SOME, WRITES_ALL };

/* Returns true if the write goes on. */
static bool advance(struct wait *wait, int64_t sent) {
    struct use *use = wait->object;
    if (sent < 0) return false;
    atomic_fetch_add(&container_of(use, weft_stream, writing)->written, (uint64_t)sent);
    use->request.buf = (char *)use->request.buf + sent;
    use->request.size -= (size_t)sent;
    return wait->stage == WRITES_ALL && use->request.size > 0;
}

static weft_step_ end_write(struct wait *wait, int64_t sent) {
    struct use *use = wait->object;
    return use_end(use, sent < 0 ? sent : (int64_t)(wait->arg.size - use->request.size));
}

static weft_step_ write_start(struct wait *wait, weft_op *op) {
    int error = begin(wait, op, true);
    if (error) return step_ready(error);
    struct use *use = wait->object;
    struct io_request *request = &use->request;
    wait->arg.size = request->size;
    wait->stage = (uint8_t)op->arg_[3].size;
    if (request->size == 0) return use_end(use, 0);
    if (wait->mode == WAIT_BLOCK) {
        request->action = IO_SEND;
        request->flags = MSG_NOSIGNAL;
        return use_submit(use);
    }
    ssize_t sent = send(request->fd, request->buf, request->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) sent = -errno;
    return sent == -EAGAIN || advance(wait, sent) ? use_await_ready(use, POLLOUT) : end_write(wait, sent);
}

static weft_step_ write_resume(struct wait *wait) {
    return advance(wait, wait->result) ? use_submit(wait->object) : end_write(wait, wait->result);
}

static const op_kind write_kind = {
    .name = "write",
    .flags = OP_EXTERNAL,
    .pointers = OP_POINTER(1),
    .start = write_start,
    .cancel = use_cancel,
    .resume = write_resume,
};

weft_op weft_write(weft_stream *stream, const void *buf, size_t size) {
    return (weft_op){&write_kind,
                     .arg_ = {{stream}, {.constant = buf}, {.size = size}, {.size = WRITES_SOME}}};
}

weft_op weft_write_all(weft_stream *stream, const void *buf, size_t size) {
    return (weft_op){&write_kind,
                     .arg_ = {{stream}, {.constant = buf}, {.size = size}, {.size = WRITES_ALL}}};
}
