/* The servers. They run until they are killed, and the load checks their replies. Like the peers, `http`
 * parses nothing, and each connection has a buffer of 16 KiB on the heap. */
#include "bench.h"

enum { BUFFER_BYTES = 16384 };

static const char reply[] =
    "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, World!";

struct respond {
    weft_stream *conn;
    bool http;
    char *buffer;
};
WEFT_ASYNC(respond) {
    self->buffer = must(malloc(BUFFER_BYTES));
    for (;;) {
        int64_t size;
        WEFT_AWAIT(size, weft_read(self->conn, self->buffer, BUFFER_BYTES));
        if (size <= 0) WEFT_RETURN(size);
        WEFT_TRY(weft_write_all(self->conn, self->http ? reply : self->buffer,
                                self->http ? sizeof reply - 1 : (size_t)size));
    }
}
WEFT_FINALLY {
    weft_stream_close(self->conn);
    free(self->buffer);
}
WEFT_END

struct serve {
    weft_listener *listener;
    bool http;
    weft_stream *conn;
};
WEFT_ASYNC(serve) {
    for (;;) {
        WEFT_TRY(weft_accept(self->listener, &self->conn));
        expect(weft_detach(weft_spawn(WEFT_CO(respond, .conn = self->conn, .http = self->http))), 0);
    }
}
WEFT_FINALLY {
    weft_listener_close(self->listener);
}
WEFT_END

static double run_server(const struct bench *bench, bool http) {
    char address[32];
    (void)snprintf(address, sizeof address, "127.0.0.1:%d", (int)bench->argument);
    weft_listener *listener = must(weft_listen(address, NULL));
    printf("listening on 127.0.0.1:%d\n", weft_listener_port(listener));
    (void)fflush(stdout);
    expect(run_in_task(bench, WEFT_CO(serve, .listener = listener, .http = http)), 0);
    return 0;
}

WORKLOAD(echo, "") {
    return run_server(bench, false);
}

WORKLOAD(http, "") {
    return run_server(bench, true);
}
