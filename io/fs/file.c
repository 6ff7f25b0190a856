/* The ops on an open file's contents. */
#include "io/fs/call.h"

static weft_step_ access_start(struct wait *wait, weft_op *op) {
    weft_file *file = op->arg_[0].pointer;
    struct file_request request = {
        .buf = op->arg_[1].pointer,
        .size = op->arg_[2].size,
        .offset = op->arg_[3].number,
        .call = (enum file_call)op->arg_[4].size,
    };
    if (!file || request.offset < 0 || request.size > INT64_MAX || (!request.buf && request.size))
        return step_ready(-EINVAL);
    return delegate_keeping(wait, WEFT_CO(one_call, .kept = {file}, .request = request));
}

static weft_op access_op(enum file_call call, weft_file *file, const void *buf, size_t size, int64_t offset) {
    static const op_kind kind = {"file", OP_EXTERNAL, OP_POINTER(1), access_start};
    return (weft_op){&kind,
                     .arg_ = {{file}, {.constant = buf}, {.size = size}, {.number = offset}, {.size = call}}};
}

weft_op weft_file_read(weft_file *file, void *buf, size_t size, int64_t offset) {
    return access_op(FILE_READ, file, buf, size, offset);
}

weft_op weft_file_write(weft_file *file, const void *buf, size_t size, int64_t offset) {
    return access_op(FILE_WRITE, file, buf, size, offset);
}

weft_op weft_file_sync(weft_file *file) {
    return access_op(FILE_SYNC, file, NULL, 0, 0);
}

weft_op weft_file_truncate(weft_file *file, int64_t size) {
    return access_op(FILE_TRUNCATE, file, NULL, 0, size);
}
