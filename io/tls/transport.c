#include "io/tls/transport.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* Writes stop long before this. It is for a peer that provokes answers from reads, and takes none. */
enum { MAX_BACKLOG = 1024 * 1024 };

static int receive(BIO *bio, char *buf, int size) {
    struct transport *transport = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (!transport->receive_error) {
        ssize_t received = recv(transport->fd, buf, (size_t)size, MSG_DONTWAIT);
        if (received > 0) return (int)received;
        if (received == 0 || errno != EAGAIN) transport->receive_error = received ? -errno : -ECONNRESET;
    }
    BIO_set_retry_read(bio);
    return -1;
}

static int make_room(struct transport *transport, size_t more) {
    size_t needed = transport->size + more;
    if (needed <= transport->capacity) return 0;
    if (needed > MAX_BACKLOG) return -ENOBUFS;
    size_t capacity = needed + 2 * transport->size;
    char *backlog = realloc(transport->backlog, capacity);
    if (!backlog) return -ENOMEM;
    transport->backlog = backlog;
    transport->capacity = capacity;
    return 0;
}

/* Once sending has failed, records are dropped, and the next flush says so. A refusal would end reads too. */
static int append(BIO *bio, const char *buf, int size) {
    struct transport *transport = BIO_get_data(bio);
    if (!transport->send_error) transport->send_error = make_room(transport, (size_t)size);
    if (transport->send_error) return size;
    memcpy(transport->backlog + transport->size, buf, (size_t)size);
    transport->size += (size_t)size;
    return size;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *transport_method_new(void) {
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "weft");
    if (!method) return NULL;
    BIO_meth_set_read(method, receive);
    BIO_meth_set_write(method, append);
    BIO_meth_set_ctrl(method, control);
    return method;
}

BIO *transport_bio_new(const BIO_METHOD *method, struct transport *transport) {
    BIO *bio = BIO_new(method);
    if (!bio) return NULL;
    BIO_set_data(bio, transport);
    BIO_set_init(bio, 1);
    return bio;
}

void transport_drop_backlog(struct transport *transport) {
    free(transport->backlog);
    transport->backlog = NULL;
    transport->sent = transport->size = transport->capacity = 0;
}

int transport_flush(struct transport *transport, uint32_t *events) {
    while (!transport->send_error && transport->sent < transport->size) {
        ssize_t sent = send(transport->fd, transport->backlog + transport->sent,
                            transport->size - transport->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0) {
            transport->sent += (size_t)sent;
        } else if (errno == EAGAIN) {
            *events = POLLOUT;
            return -EAGAIN;
        } else {
            transport->send_error = -errno;
        }
    }
    transport_drop_backlog(transport);
    return transport->send_error;
}
