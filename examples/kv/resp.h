/* The Redis protocol, version 2: parsing requests and writing replies. */
#pragma once

#include "../common/bytes.h"

#include <stdint.h>

enum {
    RESP_MAX_WORDS = 1024,
    RESP_MAX_LINE = 64 * 1024,          /* of a request that is typed as one line */
    RESP_MAX_REQUEST = 4 * 1024 * 1024, /* with its framing */
    RESP_INTEGER_SIZE = 20,
};

/* A command and its arguments. They point into the input. */
struct request {
    size_t count; /* 0 for an empty request, which gets no reply */
    struct slice words[RESP_MAX_WORDS];
};

/* Parses the request that the input starts with, and returns its size. Returns 0 if there is more to come,
 * -EPROTO if it is malformed, and -EMSGSIZE as soon as it is bound to be too large. */
int64_t resp_parse(struct slice input, struct request *request);

/* Reads a decimal number, with nothing before or after it. */
bool resp_to_integer(struct slice text, int64_t *number);

/* Writes the number somewhere in the buffer, and returns where. */
struct slice resp_from_integer(int64_t number, char buffer[RESP_INTEGER_SIZE]);

void resp_add_status(struct bytes *out, const char *text);
void resp_add_error(struct bytes *out, const char *text);
void resp_add_integer(struct bytes *out, int64_t number);
void resp_add_string(struct bytes *out, struct slice string);
void resp_add_null(struct bytes *out);

/* That many replies must follow. */
void resp_add_array(struct bytes *out, size_t count);
