/* Opening and closing files. */
#include "io/fs/call.h"
#include "runtime/base/memory.h"
#include "runtime/base/sized.h"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel gives up on a ".." beneath a directory if anything at all is renamed meanwhile. */
enum { MOST_TRIES = 32 };

struct opening {
    struct kept kept;
    int flags;
    unsigned mode;
    weft_file **out;
    weft_file *file; /* made first, so that a lack of memory has created or emptied nothing */
    int tries;
    struct open_how how;
    struct file_request request;
};

static void destroy(struct descriptor *descriptor) {
    memory_free(container_of(descriptor, weft_file, descriptor));
}

/* O_NONBLOCK keeps a FIFO from holding a thread for ever. openat2 refuses flags and a mode that do not apply.
 */
static void prepare(struct opening *opening) {
    int flags = opening->flags | O_CLOEXEC | (opening->flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY);
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    opening->how = (struct open_how){.flags = (unsigned)flags,
                                     .mode = creates ? opening->mode : 0,
                                     .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
    opening->request = (struct file_request){
        .fd = kept_fd(&opening->kept),
        .flags = flags,
        .buf = &opening->how,
        .call = opening->kept.file ? FILE_OPEN_BENEATH : FILE_OPEN,
        .mode = opening->mode,
        .path = opening->kept.path,
    };
}

/* O_NONBLOCK goes again, or a ring could answer -EAGAIN for data that is not in the cache. */
static int hand_over(struct opening *opening, int fd) {
    if (lseek(fd, 0, SEEK_CUR) < 0 && errno == ESPIPE) {
        close(fd);
        return -ESPIPE;
    }
    if (!(opening->flags & O_PATH)) fcntl(fd, F_SETFL, opening->flags & ~O_NONBLOCK);
    descriptor_init(&opening->file->descriptor, fd, destroy);
    *opening->out = opening->file;
    opening->file = NULL;
    return 0;
}

WEFT_ASYNC(opening) {
    self->file = memory_alloc(sizeof(weft_file));
    if (!self->file) WEFT_RETURN(-ENOMEM);
    prepare(self);
    for (;;) {
        int64_t fd;
        WEFT_AWAIT(fd, file_call(&self->request));
        if (fd >= 0) WEFT_RETURN(hand_over(self, (int)fd));
        if (fd != -EAGAIN || ++self->tries == MOST_TRIES) WEFT_RETURN(fd);
    }
}
WEFT_FINALLY {
    memory_free(self->file);
    kept_release(&self->kept);
}
WEFT_END

static weft_step_ open_start(struct wait *wait, weft_op *op) {
    weft_file_options options;
    const char *path = op->arg_[0].constant;
    weft_file **out = op->arg_[4].pointer;
    if (!path || !out || sized_read(&options, sizeof options, op->arg_[2].constant, op->arg_[3].size) < 0 ||
        options.mode > ALLPERMS)
        return step_ready(-EINVAL);
    return delegate_keeping(wait, WEFT_CO(opening, .kept = {options.beneath, path}, .out = out,
                                          .flags = (int)op->arg_[1].number,
                                          .mode = options.mode ? options.mode : DEFFILEMODE));
}

weft_op weft_file_open_(const char *path, int flags, const weft_file_options *options, size_t size,
                        weft_file **file) {
    static const op_kind kind = {"file open", OP_EXTERNAL, OP_POINTER(4), open_start};
    return (weft_op){
        &kind,
        .arg_ = {{.constant = path}, {.number = flags}, {.constant = options}, {.size = size}, {file}}};
}

int weft_file_fd(const weft_file *file) {
    return file ? file->descriptor.fd : -EINVAL;
}

void weft_file_close(weft_file *file) {
    if (file) descriptor_close(&file->descriptor);
}
