/* Writing replies. Each leaves its last bytes buffered, so that pipelined replies share a system call. */
#pragma once

#include "request.h"

struct reply_text {
    weft_stream *conn;
    const struct request *request;
    enum http_status status;
    const char *text; /* default: the name of the status */
};
WEFT_ASYNC_DECLARE(reply_text);

/* Sends the file that the request's path names, or the status that says why not. */
struct reply_file {
    weft_stream *conn;
    const struct request *request;
    weft_file *root;

    weft_file *file;
    weft_file_info info;
    int64_t sent;
};
WEFT_ASYNC_DECLARE(reply_file);

/* Sends the runtime's counters, for Prometheus. */
struct reply_metrics {
    weft_stream *conn;
    const struct request *request;

    char *text;
};
WEFT_ASYNC_DECLARE(reply_metrics);
