/* The network workloads on libuv: a loop for each thread, sharing the port through SO_REUSEPORT.
 * Usage: libuv echo|http WORKERS PORT */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

static char reply[] =
    "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, World!";
static bool http;

struct connection {
    uv_tcp_t tcp; /* first, so that the handle's address is the connection's */
    uv_write_t write;
    char buffer[16384];
};

struct server {
    uv_loop_t loop;
    uv_tcp_t listener;
    uv_thread_t thread;
};

static void check(int status) {
    if (status < 0) errx(1, "%s", uv_strerror(status));
}

static void on_close(uv_handle_t *handle) {
    free(handle);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    struct connection *connection = (struct connection *)handle;
    *buffer = uv_buf_init(connection->buffer, sizeof connection->buffer);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer);

static void on_written(uv_write_t *write, int status) {
    if (status < 0 || uv_read_start(write->handle, lend_buffer, on_read) < 0)
        uv_close((uv_handle_t *)write->handle, on_close);
}

/* Writes at once if it can, which is libuv's fastest way. If not, reading pauses until the rest is out. */
static int write_all(uv_stream_t *stream, uv_buf_t out) {
    int written = uv_try_write(stream, &out, 1);
    if (written == UV_EAGAIN) written = 0;
    if (written < 0 || (size_t)written == out.len) return written;
    out.base += written;
    out.len -= (size_t)written;
    uv_read_stop(stream);
    return uv_write(&((struct connection *)stream)->write, stream, &out, 1, on_written);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    if (size == 0) return;
    uv_buf_t out = http ? uv_buf_init(reply, sizeof reply - 1) : uv_buf_init(buffer->base, (unsigned)size);
    if (size < 0 || write_all(stream, out) < 0) uv_close((uv_handle_t *)stream, on_close);
}

static void on_connection(uv_stream_t *listener, int status) {
    check(status);
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) err(1, "malloc");
    check(uv_tcp_init(listener->loop, &connection->tcp));
    check(uv_accept(listener, (uv_stream_t *)&connection->tcp));
    check(uv_tcp_nodelay(&connection->tcp, 1));
    check(uv_read_start((uv_stream_t *)&connection->tcp, lend_buffer, on_read));
}

/* A port of 0 in `address` is replaced by the one that the kernel chose. */
static void listen_on(struct server *server, struct sockaddr_in *address) {
    int fd, on = 1, size = sizeof *address;
    check(uv_loop_init(&server->loop));
    check(uv_tcp_init_ex(&server->loop, &server->listener, AF_INET));
    check(uv_fileno((uv_handle_t *)&server->listener, &fd));
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on)) err(1, "SO_REUSEPORT");
    check(uv_tcp_bind(&server->listener, (struct sockaddr *)address, 0));
    check(uv_listen((uv_stream_t *)&server->listener, 4096, on_connection));
    check(uv_tcp_getsockname(&server->listener, (struct sockaddr *)address, &size));
}

static void run_loop(void *loop) {
    uv_run(loop, UV_RUN_DEFAULT);
}

int main(int argc, char **argv) {
    long workers = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    if (workers < 1) errx(2, "usage: libuv echo|http WORKERS PORT");
    http = strcmp(argv[1], "http") == 0;
    if (!http && strcmp(argv[1], "echo") != 0) return 3;
    (void)signal(SIGPIPE, SIG_IGN);

    struct sockaddr_in address;
    check(uv_ip4_addr("127.0.0.1", (int)strtol(argv[3], NULL, 10), &address));
    struct server *servers = calloc((size_t)workers, sizeof *servers);
    if (!servers) err(1, "calloc");
    for (long i = 0; i < workers; i++) {
        listen_on(&servers[i], &address);
        check(uv_thread_create(&servers[i].thread, run_loop, &servers[i].loop));
    }
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    (void)fflush(stdout);
    for (long i = 0; i < workers; i++) check(uv_thread_join(&servers[i].thread));
    free(servers);
    return 0;
}
