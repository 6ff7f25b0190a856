/* A system call on a file or a path, for a backend that can make it without blocking the worker. */
#pragma once

#include "io/driver/request.h"

/* Each names the fields of the request that it uses. A path counts from fd, which may be AT_FDCWD. */
enum file_call {
    FILE_OPEN,         /* path, flags, mode */
    FILE_OPEN_BENEATH, /* path; buf is a struct open_how */
    FILE_READ,         /* buf, size, offset */
    FILE_WRITE,        /* buf, size, offset */
    FILE_SYNC,
    FILE_TRUNCATE, /* offset */
    FILE_STAT,     /* path, flags; buf is a struct statx */
    FILE_RENAME,   /* path; buf is the new one */
    FILE_UNLINK,   /* path, flags */
    FILE_MKDIR,    /* path, mode */
    FILE_CALLS,
};

/* Its action is IO_FILE. It may give -EAGAIN, since a file has no readiness to wait for. */
struct file_request {
    struct io_request base;
    enum file_call call;
    unsigned mode;
    const char *path;
    int64_t offset;
};

/* Whether io_submit takes this call from the tasks of this pool. */
bool io_takes_file_call(const weft_pool *pool, enum file_call call);
