#pragma once

#include <openssl/ssl.h>
#include <stdatomic.h>
#include <weft.h>

/* Nothing but holds changes once it has been made. */
struct weft_tls {
    atomic_size_t holds; /* one for the handle, and one for each session */
    bool is_server;
    BIO_METHOD *transport_method;
    unsigned char *protocols; /* as on the wire: each name after its length */
    unsigned protocols_size;
    size_t context_count;
    SSL_CTX *contexts[]; /* one for each of a server's chains. A session starts with the first. */
};
