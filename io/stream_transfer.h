/* One move of bytes between a stream's medium and memory, for an op that has the stream's use.
 *
 * None of these ends the use. They return a number of bytes, an error, TRANSFER_PENDING, or -EAGAIN if the
 * op's mode forbids waiting. */
#pragma once

#include "io/stream.h"

/* The op's wait will be completed. Its resume then calls transfer_result. */
#define TRANSFER_PENDING INT64_MIN

int64_t transfer_read(weft_stream *stream, void *buf, size_t size);

/* Whether a read would wait without a try, and so needs no memory yet: an arm of a select does, and so does a
 * socket whose last read took all that there was. */
bool transfer_waits_first(const weft_stream *stream);

/* There is at least one part, and the first is not empty. */
int64_t transfer_write(weft_stream *stream, const struct iovec *parts, size_t count);

/* Calls the layer's handshake, flush or shutdown, and waits for the events that it names. */
int64_t transfer_layer_step(struct use *use, int (*step)(void *state, uint32_t *events));

/* Only waits for these events of poll(2). */
int64_t transfer_await(struct use *use, uint32_t events);

/* Whether the pending transfer uses the memory that it was given. */
bool transfer_has_memory(const struct use *use);

/* What the pending transfer came to. Here -EAGAIN means that it moved nothing, and is to be begun again. */
int64_t transfer_result(struct use *use);

/* Returns the error for an op that has been halted, with this one for a shutdown; or 1 if it may go on. */
int transfer_check_halts(const struct use *use, int if_shut);

/* Turns one of the results above into the op's step, and ends the use unless that is pending. */
weft_step_ transfer_conclude(struct use *use, int64_t result);

/* For op_kind.cancel. */
void transfer_cancel(struct wait *wait);
