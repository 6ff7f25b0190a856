/* The socket as OpenSSL sees it. OpenSSL would write to it with SIGPIPE, and would want a refused write to be
 * repeated with the same bytes, which no cancelled op can promise. So its writes go to a backlog, which never
 * asks for a retry. The session's lock covers all of this. */
#pragma once

#include <openssl/bio.h>
#include <stdint.h>

struct transport {
    int fd;
    int receive_error; /* the input has ended. To OpenSSL it only pauses, so that writes go on. */
    int send_error;
    char *backlog; /* NULL while there is none */
    size_t sent, size, capacity;
};

/* Both return NULL for lack of memory. The method and the transport must outlive the BIO. */
BIO_METHOD *transport_method_new(void);
BIO *transport_bio_new(const BIO_METHOD *method, struct transport *transport);

/* Sends the backlog. Returns 0, -EAGAIN with *events set, or the socket's error. */
int transport_flush(struct transport *transport, uint32_t *events);

void transport_drop_backlog(struct transport *transport);
