/* One stream's TLS: the state of its layer. */
#pragma once

#include "io/stream_layer.h"
#include "io/tls/reason.h"
#include "io/tls/settings.h"
#include "io/tls/transport.h"

#include <pthread.h>

struct session {
    weft_tls *tls;
    char *host; /* that a client expects */
    pthread_mutex_t
        lock; /* over all that follows. It is held through the cryptography, so it does not spin. */
    SSL *ssl;
    struct transport transport;
    int failure; /* once OpenSSL has failed, it must not be called again */
    bool is_established, has_sent_end;
    char *protocol;           /* set with is_established */
    char reason[REASON_SIZE]; /* written once */
};

extern const struct stream_layer session_layer;

/* Returns a session that holds the settings, or NULL for lack of memory. The layer's destroy frees it. */
struct session *session_new(weft_tls *tls, int fd);
