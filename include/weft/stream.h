/* Byte streams. One read and one write may wait on a stream at a time; a second gives -EBUSY. */
#ifndef WEFT_STREAM_H
#define WEFT_STREAM_H

#include "base.h"

/* A connection, or one end of a pipe. */
typedef struct weft_stream weft_stream;

/* Makes a stream that owns fd. Returns it, or NULL with errno set; then fd is still the caller's. */
WEFT_API weft_stream *weft_stream_from_fd(int fd);

/* Reads up to size bytes. Gives their number, or 0 at the end. A cancelled read has taken nothing. */
WEFT_API WEFT_OP weft_op weft_read(weft_stream *stream, void *buf, size_t size);

/* Writes up to size bytes, and gives their number. A cancelled write has sent nothing. A peer that is gone
 * gives -EPIPE or -ECONNRESET, and no signal. */
WEFT_API WEFT_OP weft_op weft_write(weft_stream *stream, const void *buf, size_t size);

/* Writes all size bytes, and gives size. After an error or a cancel, weft_stream_written tells how far it
 * got. */
WEFT_API WEFT_OP weft_op weft_write_all(weft_stream *stream, const void *buf, size_t size);

/* Returns how many bytes the stream has written so far. */
WEFT_API uint64_t weft_stream_written(const weft_stream *stream);

/* As shutdown(2). Ops that wait in that direction end, and the handle stays valid. Returns 0 or an error. */
WEFT_API int weft_stream_shutdown(weft_stream *stream, int how);

/* Releases the handle. Ops that already wait end with -EBADF, and none may start afterwards: to stop another
 * task that uses the stream, shut it down, or cancel and join that task. */
WEFT_API void weft_stream_close(weft_stream *stream);

#endif
