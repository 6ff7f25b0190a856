/* What `make run` shows: tasks spawned and joined from main, then a server under load from its own clients.
 */
#include "common/usage.h"

#include <inttypes.h>
#include <weft.h>

static const char USAGE[] = "Usage: tour\n"
                            "Spawns and joins tasks, loads a server on loopback, and prints the counters.\n";

enum { TASKS = 100000, CLIENTS = 64 };
static const int64_t LOAD_TIME = WEFT_SEC(1);

static double seconds_since(int64_t start) {
    return (double)(weft_now() - start) / 1e9;
}

struct twice {
    int64_t number;
};
WEFT_ASYNC(twice) {
    WEFT_TRY(weft_yield());
    WEFT_RETURN(2 * self->number);
}
WEFT_END

/* Joins them all. Returns the sum of their results, or the first error. */
static int64_t join_all(weft_task **tasks, size_t count) {
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t result = weft_wait(weft_join(tasks[i]));
        if (sum >= 0) sum = result < 0 ? result : sum + result;
    }
    return sum;
}

static int64_t show_tasks(weft_runtime *rt) {
    static weft_task *tasks[TASKS];
    int64_t start = weft_now();
    for (int i = 0; i < TASKS; i++) tasks[i] = weft_spawn_on(rt, WEFT_CO(twice, .number = i));
    int64_t sum = join_all(tasks, TASKS);
    if (sum < 0) return sum;
    printf("spawned and joined %d tasks from main in %.1f ms; their results add up to %" PRId64 "\n", TASKS,
           seconds_since(start) * 1e3, sum);
    return 0;
}

/* The protocol: a request is one byte, and its reply is the next higher one. */
struct answer {
    weft_stream *conn;
    uint8_t byte;
};
WEFT_ASYNC(answer) {
    for (;;) {
        int64_t size;
        WEFT_AWAIT(size, weft_read(self->conn, &self->byte, 1));
        if (size <= 0) WEFT_RETURN(size);
        self->byte++;
        WEFT_TRY(weft_write_all(self->conn, &self->byte, 1));
    }
}
WEFT_FINALLY {
    weft_stream_close(self->conn);
}
WEFT_END

struct serve {
    weft_listener *listener;
    weft_stream *conn;
};
WEFT_ASYNC(serve) {
    for (;;) {
        WEFT_TRY(weft_accept(self->listener, &self->conn));
        if (weft_detach(weft_spawn(WEFT_CO(answer, .conn = self->conn))) < 0) weft_stream_close(self->conn);
    }
}
WEFT_FINALLY {
    weft_listener_close(self->listener);
}
WEFT_END

/* Gives the number of replies that it got. */
struct ask {
    const char *address;
    int64_t until, replies;
    weft_stream *conn;
    uint8_t byte;
};
WEFT_ASYNC(ask) {
    WEFT_TRY(weft_connect(self->address, NULL, &self->conn));
    while (weft_now() < self->until) {
        int64_t size;
        WEFT_TRY(weft_write_all(self->conn, &self->byte, 1));
        WEFT_AWAIT(size, weft_timeout(WEFT_SEC(5), weft_read(self->conn, &self->byte, 1)));
        if (size < 0) WEFT_RETURN(size);
        if (size == 0 || self->byte != (uint8_t)++self->replies) WEFT_RETURN(-EPROTO);
    }
    WEFT_RETURN(self->replies);
}
WEFT_FINALLY {
    weft_stream_close(self->conn);
}
WEFT_END

static int64_t show_server(weft_runtime *rt) {
    weft_listener *listener = weft_listen("127.0.0.1:0", NULL);
    if (!listener) return -errno;
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", weft_listener_port(listener));

    /* The server runs until freeing the runtime cancels it. */
    if (weft_detach(weft_spawn_on(rt, WEFT_CO(serve, .listener = listener))) < 0) {
        weft_listener_close(listener);
        return WEFT_NOT_STARTED;
    }
    printf("listening on %s\n", address);

    weft_task *clients[CLIENTS];
    int64_t start = weft_now();
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = weft_spawn_on(rt, WEFT_CO(ask, .address = address, .until = start + LOAD_TIME));
    int64_t replies = join_all(clients, CLIENTS);
    if (replies < 0) return replies;
    printf("%d clients got %" PRId64 " replies on %s: %.0f a second\n", CLIENTS, replies,
           weft_runtime_driver(rt) == WEFT_DRIVER_URING ? "io_uring" : "epoll",
           (double)replies / seconds_since(start));
    return 0;
}

static void show_counters(weft_runtime *rt) {
    printf("\nworker     polled     stolen     parked  LIFO hits  global batches\n");
    weft_worker_stats stats;
    for (size_t i = 0; weft_runtime_worker_stats(rt, i, &stats) == 0; i++)
        printf("%6zu %10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %15" PRIu64 "\n", i,
               stats.polled, stats.stolen, stats.parked, stats.lifo_hits, stats.global_batches);
}

int main(int argc, char **argv) {
    if (argc > 1) return usage(argc, argv, USAGE);
    weft_runtime *rt = weft_runtime_new(NULL);
    if (!rt) return perror("cannot start a runtime"), 1;

    int64_t result = show_tasks(rt);
    if (result == 0) result = show_server(rt);
    if (result == 0) show_counters(rt);
    if (result < 0) fprintf(stderr, "%s\n", weft_strerror(result));
    weft_runtime_free(rt);
    return result < 0;
}
