/* Weft as a TLS client: tls_client ADDRESS HOST CA_FILE asks for / over HTTPS, and copies the reply to
 * standard output up to a clean end. */
#include <unistd.h>
#include <weft.h>

struct fetch {
    const char *address, *host;
    weft_tls *tls;
    weft_stream *conn, *out;
};
WEFT_ASYNC(fetch) {
    static const char request[] = "GET / HTTP/1.0\r\n\r\n";
    if (!(self->out = weft_stream_from_fd(dup(STDOUT_FILENO)))) WEFT_RETURN(-errno);
    WEFT_TRY(weft_connect(self->address, NULL, &self->conn));
    WEFT_TRY(weft_tls_connect(self->tls, self->conn, self->host));
    WEFT_TRY(weft_write_all(self->conn, request, sizeof request - 1));
    WEFT_TRY(weft_copy(self->conn, self->out));
}
WEFT_FINALLY {
    const char *reason = weft_tls_error(self->conn);
    if (WEFT_RESULT < 0) fprintf(stderr, "%s\n", reason ? reason : weft_strerror(WEFT_RESULT));
    weft_stream_close(self->conn);
    weft_stream_close(self->out);
}
WEFT_END

int main(int argc, char **argv) {
    weft_tls *tls = argc == 4 ? weft_tls_client_new(&(weft_tls_client_options){.ca_file = argv[3]}) : NULL;
    if (!tls) return 2;
    int64_t result = weft_run(WEFT_CO(fetch, .address = argv[1], .host = argv[2], .tls = tls));
    weft_tls_free(tls);
    return result < 0;
}
