#include "server.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static const int64_t DRAIN_TIME = WEFT_SEC(2), GOODBYE_TIME = WEFT_SEC(2);

void server_hang_up(struct server *server, weft_stream *conn) {
    weft_stream_close(conn);
    weft_sem_release(server->vacancies);
}

struct discard_input {
    weft_stream *conn;
    const char *input;
};
WEFT_ASYNC(discard_input) {
    for (;;) {
        int64_t size;
        WEFT_AWAIT(size, weft_peek(self->conn, 1, &self->input));
        if (size <= 0) WEFT_RETURN(size);
        weft_consume(self->conn, (size_t)size);
    }
}
WEFT_END

WEFT_ASYNC_DEFINE(server_goodbye) {
    WEFT_TRY(weft_timeout(SERVER_PATIENCE, weft_stream_finish(self->conn)));
    WEFT_TRY(weft_timeout(GOODBYE_TIME, WEFT_CALL(discard_input, .conn = self->conn)));
}
WEFT_END

struct admit {
    struct server *server;
    weft_listener *listener;
    weft_stream *conn;
};
WEFT_ASYNC(admit) {
    for (;;) {
        WEFT_TRY(weft_sem_acquire(self->server->vacancies));
        WEFT_TRY(weft_accept(self->listener, &self->conn));
        if (self->server->start_connection(self->server, self->conn) < 0)
            server_hang_up(self->server, self->conn);
    }
}
WEFT_END

/* Gives 0 on a signal, or the error that ended accepting. */
struct admit_until_signal {
    struct server *server;
    weft_listener *listener;
    weft_signals *signals;
    weft_task *admitter;
    size_t which;
};
WEFT_ASYNC(admit_until_signal) {
    self->admitter = weft_spawn(WEFT_CO(admit, .server = self->server, .listener = self->listener));
    if (!self->admitter) WEFT_RETURN(-errno);
    int64_t result;
    WEFT_AWAIT(result,
               WEFT_SELECT(&self->which, weft_join(self->admitter), weft_signals_wait(self->signals)));
    if (self->which == 0) self->admitter = NULL; /* a join that wins has released its handle */
    WEFT_RETURN(result < 0 ? result : 0);
}
WEFT_FINALLY {
    weft_cancel(self->admitter);
    WEFT_DO(weft_join(self->admitter));
    weft_listener_close(self->listener);
}
WEFT_END

/* With the port that the kernel chose, if the address asked for any. */
static void announce(const char *address, const weft_listener *listener) {
    int port = weft_listener_port(listener);
    const char *colon = strrchr(address, ':');
    if (port > 0 && colon)
        printf("listening on %.*s:%d\n", (int)(colon - address), address, port);
    else
        printf("listening on %s\n", address);
    fflush(stdout);
}

struct serve {
    struct server *server;
    weft_signals *signals;
    weft_task *chores;
};
WEFT_ASYNC(serve) {
    struct server *server = self->server;
    if (!(self->signals = weft_signals_open((const int[]){SIGINT, SIGTERM}, 2)) ||
        !(server->vacancies = weft_sem_new(server->max_connections ? server->max_connections : INT32_MAX)) ||
        !(server->connections = weft_scope_new(NULL, &(weft_scope_options){.discard_results = true})) ||
        (server->start_chores && !(self->chores = server->start_chores(server))))
        WEFT_RETURN(-errno);

    weft_listener *listener = weft_listen(server->address, NULL);
    if (!listener) WEFT_RETURN(-errno);
    announce(server->address, listener);
    WEFT_TRY(WEFT_CALL(admit_until_signal, .server = server, .listener = listener, .signals = self->signals));

    atomic_store(&self->server->is_stopping, true);
    WEFT_DO(weft_timeout(DRAIN_TIME, weft_scope_wait(self->server->connections, NULL, 0)));
}
WEFT_FINALLY {
    WEFT_DO(weft_scope_free(self->server->connections));
    weft_cancel(self->chores);
    WEFT_DO(weft_join(self->chores));
    weft_sem_free(self->server->vacancies);
    weft_signals_close(self->signals);
}
WEFT_END

/* The usual soft limit of 1,024 descriptors is there for the sake of select(2). */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int server_run(struct server *server) {
    raise_descriptor_limit();
    weft_runtime *rt = weft_runtime_new(NULL);
    if (!rt) return perror("cannot start a runtime"), 1;
    int64_t result = weft_block_on(rt, WEFT_CO(serve, .server = server));
    weft_runtime_free(rt);
    if (result < 0) fprintf(stderr, "cannot listen on %s: %s\n", server->address, weft_strerror(result));
    return result < 0;
}
