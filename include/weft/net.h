/* Listening and connecting. An address is "127.0.0.1:80", "[::1]:0" or ":80". */
#ifndef WEFT_NET_H
#define WEFT_NET_H

#include "stream.h"

/* A socket that accepts connections. */
typedef struct weft_listener weft_listener;

/* Options of weft_listen. */
typedef struct {
    int backlog; /* default: the system's maximum */
} weft_listen_options;

WEFT_API weft_listener *weft_listen_(const char *address, const weft_listen_options *options, size_t size);

/* Binds the address and listens on it. Returns the listener, or NULL with errno set. */
static inline weft_listener *weft_listen(const char *address, const weft_listen_options *options) {
    return weft_listen_(address, options, sizeof *options);
}

/* Returns the port that the listener is bound to, or an error. */
WEFT_API int weft_listener_port(const weft_listener *listener);

/* Waits for a connection, stores it in *conn for the caller to close, and gives 0. It rides out aborted
 * connections and a lack of descriptors. A cancelled accept has taken no connection. */
WEFT_API WEFT_OP weft_op weft_accept(weft_listener *listener, weft_stream **conn);

/* Releases the handle and the address. Accepts that already wait end with -EBADF. */
WEFT_API void weft_listener_close(weft_listener *listener);

/* Options of weft_connect. */
typedef struct {
    bool nagle; /* leave TCP_NODELAY off */
} weft_connect_options;

WEFT_API WEFT_OP weft_op weft_connect_(const char *address, const weft_connect_options *options, size_t size,
                                       weft_stream **conn);

/* Connects, stores the stream in *conn for the caller to close, and gives 0. A failed or cancelled connect
 * leaves nothing open. */
static inline WEFT_OP weft_op weft_connect(const char *address, const weft_connect_options *options,
                                           weft_stream **conn) {
    return weft_connect_(address, options, sizeof *options, conn);
}

#endif
