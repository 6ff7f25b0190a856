/* Reading and writing whole files, out of the public ops. */
#include "io/fs/call.h"

#include <stdlib.h>

enum { LEAST_ROOM = 4096 };

struct reading_whole {
    struct kept kept;
    size_t limit;
    char **out;
    weft_file *file;
    weft_file_info info;
    char *data; /* from malloc, since the caller frees it */
    size_t size, room;
};

/* The size that stat gave is only a guess: a file may grow, and those in /proc claim none. One byte more than
 * the file has shows its end and then takes the zero; one more than the limit shows that it is too large. */
static bool make_room(struct reading_whole *reading) {
    size_t wanted = reading->room ? max(2 * reading->room, LEAST_ROOM) : (size_t)reading->info.size;
    size_t room = min(wanted, reading->limit) + 1;
    char *data = realloc(reading->data, room);
    if (!data) return false;
    reading->data = data;
    reading->room = room;
    return true;
}

WEFT_ASYNC(reading_whole) {
    WEFT_TRY(weft_file_open(self->kept.path, O_RDONLY, NULL, &self->file));
    WEFT_TRY(weft_file_stat(self->file, &self->info));
    if (self->info.type == WEFT_FILE_DIRECTORY) WEFT_RETURN(-EISDIR);
    for (;;) {
        if (self->size == self->room && !make_room(self)) WEFT_RETURN(-ENOMEM);
        int64_t got;
        WEFT_AWAIT(got, weft_file_read(self->file, self->data + self->size, self->room - self->size,
                                       (int64_t)self->size));
        if (got < 0) WEFT_RETURN(got);
        if (got == 0) break;
        self->size += (size_t)got;
        if (self->size > self->limit) WEFT_RETURN(-EFBIG);
    }
    self->data[self->size] = '\0';
    *self->out = self->data;
    self->data = NULL;
    WEFT_RETURN((int64_t)self->size);
}
WEFT_FINALLY {
    free(self->data);
    weft_file_close(self->file);
    kept_release(&self->kept);
}
WEFT_END

static weft_step_ read_start(struct wait *wait, weft_op *op) {
    struct kept kept = {.path = op->arg_[0].constant};
    char **out = op->arg_[2].pointer;
    if (!kept.path || !out) return step_ready(-EINVAL);
    return delegate_keeping(wait,
                            WEFT_CO(reading_whole, .kept = kept, .limit = op->arg_[1].size, .out = out));
}

weft_op weft_path_read(const char *path, size_t limit, char **data) {
    static const op_kind kind = {"file read", OP_EXTERNAL, OP_POINTER(2), read_start};
    return (weft_op){&kind, .arg_ = {{.constant = path}, {.size = limit}, {data}}};
}

struct writing_whole {
    struct kept kept;
    const char *data;
    size_t size, written;
    weft_file *file;
};

/* The open has emptied the file, so from there on a cancel could no longer say that nothing happened. */
WEFT_ASYNC(writing_whole) {
    WEFT_TRY(weft_file_open(self->kept.path, O_WRONLY | O_CREAT | O_TRUNC, NULL, &self->file));
    while (self->written < self->size) {
        int64_t put;
        WEFT_AWAIT(put, weft_shield(weft_file_write(self->file, self->data + self->written,
                                                    self->size - self->written, (int64_t)self->written)));
        if (put <= 0) WEFT_RETURN(put < 0 ? put : -EIO);
        self->written += (size_t)put;
    }
    WEFT_RETURN((int64_t)self->size);
}
WEFT_FINALLY {
    weft_file_close(self->file);
    kept_release(&self->kept);
}
WEFT_END

static weft_step_ write_start(struct wait *wait, weft_op *op) {
    struct kept kept = {.path = op->arg_[0].constant};
    const char *data = op->arg_[1].constant;
    size_t size = op->arg_[2].size;
    if (!kept.path || size > INT64_MAX || (!data && size)) return step_ready(-EINVAL);
    return delegate_keeping(wait, WEFT_CO(writing_whole, .kept = kept, .data = data, .size = size));
}

weft_op weft_path_write(const char *path, const void *data, size_t size) {
    static const op_kind kind = {"file write", OP_EXTERNAL, OP_POINTER(1), write_start};
    return (weft_op){&kind, .arg_ = {{.constant = path}, {.constant = data}, {.size = size}}};
}
