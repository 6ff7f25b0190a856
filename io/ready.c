/* Readiness of a descriptor that is the caller's. With no object to live in, its request is allocated, and
 * only once it has to wait. The answer always comes from poll(2): a completion is only a reason to ask. */
#include "io/descriptor.h"
#include "runtime/base/memory.h"

#include <poll.h>

enum { KNOWN_EVENTS = POLLIN | POLLOUT | POLLPRI | POLLRDHUP | POLLERR | POLLHUP };

static weft_step_ ready_start(struct wait *wait, weft_op *op) {
    int fd = (int)op->arg_[0].number;
    uint32_t events = (uint32_t)op->arg_[1].number;
    if (fd < 0) return step_ready(-EBADF);
    int ready = wait->mode == WAIT_ARM ? 0 : descriptor_poll(fd, events);
    if (ready) return step_ready(ready);
    if (!wait_may_block(wait)) return step_would_wait();

    struct io_request *request = memory_alloc(sizeof *request);
    if (!request) return step_ready(-ENOMEM);
    *request = (struct io_request){.wait = wait, .fd = fd};
    wait->object = request;
    readiness_await(request, events, NULL);
    return step_pending();
}

static weft_step_ ready_resume(struct wait *wait) {
    struct io_request *request = wait->object;
    int64_t result = wait->result;
    if (result >= 0 && wait->mode != WAIT_ARM) {
        result = descriptor_poll(request->fd, request->flags);
        if (result == 0) {
            readiness_await(request, request->flags, NULL);
            return step_pending();
        }
    }
    memory_free(request);
    return result >= 0 && wait->mode == WAIT_ARM ? step_would_wait() : step_ready(result);
}

static void ready_cancel(struct wait *wait) {
    readiness_cancel(wait->object);
}

static const op_kind ready_kind = {
    .name = "readiness",
    .flags = OP_EXTERNAL | OP_SELECTS,
    .start = ready_start,
    .cancel = ready_cancel,
    .resume = ready_resume,
};

weft_op weft_ready(int fd, int events) {
    if (events & ~KNOWN_EVENTS) return invalid_op();
    return (weft_op){&ready_kind, .arg_ = {{.number = fd}, {.number = events}}};
}
