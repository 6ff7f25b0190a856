/* Connecting: a non-blocking connect, then readiness. */
#include "io/net/address.h"
#include "io/stream.h"
#include "runtime/base/memory.h"
#include "runtime/base/sized.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

static weft_step_ conclude(struct wait *wait, weft_stream *stream, weft_step_ step) {
    if (step.kind == STEP_PENDING) return step;
    if (step.kind == STEP_READY && step.value == 0) {
        *(weft_stream **)wait->arg.pointer = stream;
    } else {
        weft_stream_close(stream);
    }
    return step;
}

static weft_step_ connect_start(struct wait *wait, weft_op *op) {
    weft_connect_options options;
    struct address address;
    wait->arg = op->arg_[3];
    if (!wait->arg.pointer || address_parse(op->arg_[0].constant, &address) < 0 ||
        sized_read(&options, sizeof options, op->arg_[1].constant, op->arg_[2].size) < 0)
        return step_ready(-EINVAL);
    weft_stream *stream = stream_alloc();
    int fd = stream ? socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1;
    if (fd < 0) {
        int error = -errno;
        memory_free(stream);
        return step_ready(error);
    }
    stream_init(stream, fd);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){!options.nagle}, sizeof(int));
    int result = connect(fd, (struct sockaddr *)&address.storage, address.size) < 0 ? -errno : 0;
    if (result != -EINPROGRESS) return conclude(wait, stream, step_ready(result));
    use_begin(&stream->writing, &stream->descriptor, wait);
    return conclude(wait, stream, use_await_ready(&stream->writing, POLLOUT));
}

static weft_step_ connect_resume(struct wait *wait) {
    struct use *use = wait->object;
    int error = 0;
    getsockopt(use->request.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return conclude(wait, container_of(use, weft_stream, writing),
                    use_end(use, wait->result < 0 ? wait->result : -error));
}

static const op_kind connect_kind = {
    .name = "connect",
    .flags = OP_EXTERNAL,
    .pointers = OP_POINTER(3),
    .start = connect_start,
    .cancel = use_cancel,
    .resume = connect_resume,
};

weft_op weft_connect_(const char *address, const weft_connect_options *options, size_t size,
                      weft_stream **conn) {
    return (weft_op){&connect_kind,
                     .arg_ = {{.constant = address}, {.constant = options}, {.size = size}, {conn}}};
}
