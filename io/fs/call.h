/* What the file ops share. Each is an async function that awaits system calls, so that it is written once for
 * both drivers. */
#pragma once

#include "io/descriptor.h"
#include "io/driver/file_request.h"

/* Ops hold the descriptor without using it, so a close cancels none of them. */
struct weft_file {
    struct descriptor descriptor;
};

/* Makes the call on the ring if that can, else on the blocking pool; for a plain thread or a simulation, at
 * once. Await it straight away. */
WEFT_OP weft_op file_call(struct file_request *request);

/* What an op has been given and must keep until its end. Any field may be NULL. */
struct kept {
    weft_file *file;
    const char *path, *new_path;
};

/* wait_delegate for a frame that begins with a struct kept: holds the file and copies the paths first. The
 * function's cleanup calls kept_release. */
weft_step_ delegate_keeping(struct wait *wait, weft_co co);
void kept_release(const struct kept *kept);

/* The descriptor that the kept paths count from, or that the call is on. */
static inline int kept_fd(const struct kept *kept) {
    return kept->file ? kept->file->descriptor.fd : AT_FDCWD;
}

/* An op of one call. The request's descriptor and paths are those kept. */
struct one_call {
    struct kept kept;
    struct file_request request;
};
WEFT_ASYNC_DECLARE(one_call);
