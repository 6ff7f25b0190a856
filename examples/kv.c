/* A key-value server that speaks the Redis protocol. This file has all that waits; kv/ has the rest. */
#include "common/server.h"
#include "common/usage.h"
#include "kv/commands.h"
#include "kv/store.h"

static const char USAGE[] = "Usage: kv ADDRESS\n"
                            "Serves PING, ECHO, GET, SET (with EX or PX), DEL, INCR, EXPIRE, PUBLISH and\n"
                            "SUBSCRIBE to Redis clients. ADDRESS is like 127.0.0.1:6379 or unix:/path.\n";

enum { BATCH_SIZE = 64 * 1024 };

struct session {
    struct server *server;
    weft_stream *conn;
    struct client client;
    const char *input;
    size_t wanted; /* bytes of input without which no request can be complete */
    size_t which;
    bool is_broken;
};

/* Runs the requests in the input, until their replies are enough for one write. */
static void run_batch(struct session *session, size_t input_size) {
    struct slice left = {session->input, input_size};
    struct request request;
    int64_t size = 0;
    while (session->client.replies.size < BATCH_SIZE && (size = resp_parse(left, &request)) > 0) {
        command_run(&session->client, &request);
        left = (struct slice){left.data + size, left.size - (size_t)size};
    }
    weft_consume(session->conn, input_size - left.size);
    session->wanted = size == 0 ? left.size + 1 : 1;
    session->is_broken = size < 0;
    if (session->is_broken)
        resp_add_error(&session->client.replies, size == -EMSGSIZE ? "request too large" : "Protocol error");
}

WEFT_ASYNC(session) {
    while (!self->is_broken) {
        int64_t size;
        if (self->client.subscriber.has_mail)
            WEFT_AWAIT(size, WEFT_SELECT(&self->which, weft_peek(self->conn, self->wanted, &self->input),
                                         weft_notify_wait(self->client.subscriber.has_mail)));
        else
            WEFT_AWAIT(size, weft_peek(self->conn, self->wanted, &self->input));
        if (size < 0) WEFT_RETURN(size);

        struct bytes *replies = &self->client.replies;
        if (self->which == 1)
            topics_collect(&self->client.subscriber, replies);
        else if ((size_t)size < self->wanted)
            WEFT_RETURN(0);
        else
            run_batch(self, (size_t)size);

        if (replies->failed) WEFT_RETURN(-ENOBUFS);
        WEFT_TRY(weft_write_all(self->conn, replies->data, replies->size));
        bytes_clear(&self->client.replies);
    }
    WEFT_TRY(WEFT_CALL(server_goodbye, .conn = self->conn));
}
WEFT_FINALLY {
    topics_leave(&self->client.subscriber);
    bytes_clear(&self->client.replies);
    server_hang_up(self->server, self->conn);
}
WEFT_END

static int64_t start_connection(struct server *server, weft_stream *conn) {
    return weft_scope_spawn(server->connections, WEFT_CO(session, .server = server, .conn = conn, .wanted = 1,
                                                         .client.subscriber.conn = conn));
}

struct sweep {
    size_t shard;
};
WEFT_ASYNC(sweep) {
    for (;; self->shard = (self->shard + 1) % STORE_SHARDS) {
        WEFT_TRY(weft_sleep(WEFT_MS(250)));
        store_sweep(self->shard);
    }
}
WEFT_END

static weft_task *start_chores(struct server *server) {
    (void)server;
    return weft_spawn(WEFT_CO(sweep));
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') return usage(argc, argv, USAGE);
    store_init();
    int status = server_run(&(struct server){
        .address = argv[1], .start_connection = start_connection, .start_chores = start_chores});
    store_clear();
    return status;
}
