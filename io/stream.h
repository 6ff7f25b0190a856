#pragma once

#include "io/descriptor.h"

struct weft_stream {
    struct descriptor descriptor;
    struct use reading, writing;
    _Atomic uint64_t written;
};

/* Split in two so that an accept can get the memory before it takes a connection. */
weft_stream *stream_alloc(void);
void stream_init(weft_stream *stream, int fd);
