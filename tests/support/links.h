/* Connected streams of every medium, and ways to drive them. */
#pragma once

#include "tests/support/support.h"

enum link_kind { LINK_TCP, LINK_UNIX, LINK_LAYERED, LINK_PIPE, LINK_BLOCKING_PIPE, LINK_KINDS };

#define EACH_LINK_KIND(kind) for (enum link_kind kind = 0; (kind) < LINK_KINDS; (kind)++)

/* What is written to one is read from the other. The kinds before LINK_PIPE work in both directions. A few
 * hundred KiB fill it. */
struct link {
    weft_stream *reader, *writer;
};

struct link link_open(enum link_kind kind);
void link_close(struct link link);

/* Puts a layer on the socket that, like TLS, changes the bytes, holds some in each direction and has a
 * handshake. Returns what the attaching does. */
int add_toy_layer(weft_stream *stream);

/* Writes the text from this thread. */
void say(weft_stream *stream, const char *text);

/* A listener on a free loopback port. */
weft_listener *listen_locally(const weft_listen_options *options);

/* The listener's address. The text lasts until this thread's next call. */
const char *text_of(const weft_listener *listener);

/* Returns a plain blocking socket that is connected to the listener. */
int dial(const weft_listener *listener);

/* The bytes of a stream in which a lost, doubled or moved one shows. */
void fill_numbered(char *buf, size_t size, uint64_t position);
bool is_numbered(const char *buf, size_t size, uint64_t position);

/* Returns that many numbered bytes, for the caller to free. */
char *new_numbered(size_t size);

/* Reads from this thread, checks that the bytes are numbered, and returns the position after them. */
uint64_t read_numbered(weft_stream *stream, uint64_t position, size_t size);

/* Awaits the op in a task on the runtime's workers. START gives the task, and ON the result. */
#define START(rt, ...) weft_spawn_on((rt), AWAITS(__VA_ARGS__))
#define ON(rt, ...) join_idly(START((rt), __VA_ARGS__))

/* The same as START, once the op waits. No other task may begin or end a wait meanwhile. */
weft_task *start_waiting(weft_runtime *rt, weft_op op);

/* Echoes until the end, and closes the stream. */
struct echoes {
    weft_stream *stream;
};
WEFT_ASYNC_DECLARE(echoes);

/* Returns the plain end of a socket whose other end a new task echoes. */
int start_echo(weft_runtime *rt);

/* Sends a byte on a plain socket, and checks that it comes back. */
void expect_echo(int fd);

/* The CPU time that the process uses while this thread pauses. */
int64_t cpu_used_in(int64_t duration);
