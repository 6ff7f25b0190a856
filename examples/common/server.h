/* What the example servers share: listening, a limit on connections, and a graceful stop. */
#pragma once

#include <stdatomic.h>
#include <weft.h>

/* How long a client may keep a server waiting. */
#define SERVER_PATIENCE WEFT_SEC(60)

struct server {
    const char *address;
    size_t max_connections; /* more wait in the kernel's backlog; default: as many as there are descriptors */
    void *context;

    /* Returns what weft_scope_spawn does. The task that it starts must end with server_hang_up. */
    int64_t (*start_connection)(struct server *server, weft_stream *conn);

    /* Optional: starts a task that runs beside the connections, until it is cancelled. */
    weft_task *(*start_chores)(struct server *server);

    /* Set by server_run. */
    weft_scope *connections;
    weft_sem *vacancies;
    atomic_bool is_stopping;
};

/* Serves until SIGINT or SIGTERM. Then it stops accepting, and gives the open connections a few seconds to
 * end before it cancels them. Returns the exit status, after saying what went wrong. */
int server_run(struct server *server);

/* Closes a connection, and makes room for the next. */
void server_hang_up(struct server *server, weft_stream *conn);

/* Sends what is buffered and a clean end, then reads on for a moment. To close with input unread would reset
 * the connection, and the client might lose the last reply. */
struct server_goodbye {
    weft_stream *conn;
};
WEFT_ASYNC_DECLARE(server_goodbye);
