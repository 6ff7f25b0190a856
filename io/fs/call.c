#include "io/fs/call.h"

#include "runtime/base/memory.h"
#include "runtime/runtime.h"
#include "runtime/task/context.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int64_t system_call(const struct file_request *request) {
    int fd = request->fd, flags = request->flags;
    void *buf = request->buf;
    switch (request->call) {
    case FILE_OPEN: return openat(fd, request->path, flags, request->mode);
    case FILE_OPEN_BENEATH: return syscall(SYS_openat2, fd, request->path, buf, sizeof(struct open_how));
    case FILE_READ: return pread(fd, buf, request->size, request->offset);
    case FILE_WRITE: return pwrite(fd, buf, request->size, request->offset);
    case FILE_SYNC: return fsync(fd);
    case FILE_TRUNCATE: return ftruncate(fd, request->offset);
    case FILE_STAT: return statx(fd, request->path, flags, STATX_BASIC_STATS, buf);
    case FILE_RENAME: return renameat(fd, request->path, fd, buf);
    case FILE_UNLINK: return unlinkat(fd, request->path, flags);
    default: return mkdirat(fd, request->path, request->mode);
    }
}

static int64_t call_and_block(void *request) {
    int64_t result = TEMP_FAILURE_RETRY(system_call(request));
    return result < 0 ? -errno : result;
}

static weft_step_ ring_start(struct wait *wait, weft_op *op) {
    struct file_request *request = op->arg_[0].pointer;
    request->wait = wait;
    wait->object = request;
    uring_submit_file(request);
    return step_pending();
}

static void ring_cancel(struct wait *wait) {
    uring_cancel_file(wait->object);
}

static const op_kind ring_kind = {
    .name = "file",
    .flags = OP_EXTERNAL,
    .start = ring_start,
    .cancel = ring_cancel,
};

weft_op file_call(struct file_request *request) {
    const weft_pool *pool = context.task->pool;
    if (pool && !pool->runtime->simulation && uring_takes_file_call(pool, request->call))
        return (weft_op){&ring_kind, .arg_ = {{request}}};
    return blocking_op(BLOCKING_FILES, call_and_block, request);
}

/* Returns false if memory is short, and then *path is NULL. */
static bool copy_path(const char **path) {
    if (!*path) return true;
    *path = memory_copy_text(*path);
    return *path;
}

weft_step_ delegate_keeping(struct wait *wait, weft_co co) {
    struct kept *kept = co.arg_;
    if (kept->file) descriptor_hold(&kept->file->descriptor, true);
    bool has_path = copy_path(&kept->path), has_new_path = copy_path(&kept->new_path);
    weft_step_ step = has_path && has_new_path ? wait_delegate(wait, co) : step_ready(-ENOMEM);
    if (step.value < 0) kept_release(kept);
    return step;
}

void kept_release(const struct kept *kept) {
    if (kept->file) descriptor_hold(&kept->file->descriptor, false);
    memory_free((void *)kept->path);
    memory_free((void *)kept->new_path);
}

WEFT_ASYNC_DEFINE(one_call) {
    self->request.fd = kept_fd(&self->kept);
    self->request.path = self->kept.path;
    if (self->kept.new_path) self->request.buf = (void *)self->kept.new_path;
    int64_t result;
    WEFT_AWAIT(result, file_call(&self->request));
    WEFT_RETURN(result);
}
WEFT_FINALLY {
    kept_release(&self->kept);
}
WEFT_END
