/* The smallest server: it sends back what it gets. */
#include "common/server.h"
#include "common/usage.h"

static const char USAGE[] =
    "Usage: echo ADDRESS\n"
    "Sends back what each client sends. ADDRESS is like 127.0.0.1:7000 or unix:/path.\n";

struct echo {
    struct server *server;
    weft_stream *conn;
    char buf[4096];
};
WEFT_ASYNC(echo) {
    for (;;) {
        int64_t size;
        WEFT_AWAIT(size, weft_timeout(SERVER_PATIENCE, weft_read(self->conn, self->buf, sizeof self->buf)));
        if (size <= 0) WEFT_RETURN(size);
        WEFT_TRY(weft_write_all(self->conn, self->buf, (size_t)size));
    }
}
WEFT_FINALLY {
    server_hang_up(self->server, self->conn);
}
WEFT_END

static int64_t start_connection(struct server *server, weft_stream *conn) {
    return weft_scope_spawn(server->connections, WEFT_CO(echo, .server = server, .conn = conn));
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') return usage(argc, argv, USAGE);
    return server_run(&(struct server){.address = argv[1], .start_connection = start_connection});
}
