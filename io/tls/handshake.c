/* The ops that put a session on a stream, and the questions about how that went. */
#include "io/tls/session.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

static struct session *session_of(const weft_stream *stream) {
    return weft_private_stream_state(stream, &session_layer);
}

/* To OpenSSL an empty name means no check at all, and a leading dot means any name below. */
static bool is_host(const char *host) {
    return host && host[0] && host[0] != '.' && strlen(host) <= TLSEXT_MAXLEN_host_name;
}

/* An address is checked against the certificate's addresses, and has no place in SNI. */
static bool expect_host(SSL *ssl, const char *host) {
    X509_VERIFY_PARAM *checks = SSL_get0_param(ssl);
    unsigned char address[sizeof(struct in6_addr)];
    if (inet_pton(AF_INET, host, address) == 1 || inet_pton(AF_INET6, host, address) == 1)
        return X509_VERIFY_PARAM_set1_ip_asc(checks, host);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_host(checks, host, 0) && SSL_set_tlsext_host_name(ssl, host);
}

static int attach(weft_tls *tls, weft_stream *stream, const char *host) {
    struct session *session = session_new(tls, weft_stream_fd(stream));
    if (!session) return -ENOMEM;
    int error = -ENOMEM;
    if (!host || ((session->host = strdup(host)) && expect_host(session->ssl, host)))
        error = weft_private_stream_attach(stream, &session_layer, session);
    if (!error) return 0;
    ERR_clear_error();
    session_layer.destroy(session);
    return error;
}

/* Only the same op may go on with a handshake: success must mean that this host was checked. */
static int check_same(const struct session *session, const weft_tls *tls, const char *host) {
    return session->tls == tls && (!host || strcmp(session->host, host) == 0) ? 0 : -EALREADY;
}

static weft_step_ handshake_start(struct wait *wait, weft_op *op) {
    weft_tls *tls = op->arg_[0].pointer;
    weft_stream *stream = op->arg_[1].pointer;
    const char *host = op->arg_[2].constant;
    bool as_server = op->arg_[3].number;
    if (!tls || !stream || tls->is_server != as_server || (!as_server && !is_host(host)))
        return step_ready(-EINVAL);
    const struct session *begun = session_of(stream);
    int error = begun ? check_same(begun, tls, host) : attach(tls, stream, host);
    return error ? step_ready(error) : stream_start_handshake(wait, stream);
}

static const op_kind handshake_kind = {
    .name = "handshake",
    .flags = OP_EXTERNAL,
    .start = handshake_start,
};

weft_op weft_tls_connect(weft_tls *client, weft_stream *stream, const char *host) {
    return (weft_op){&handshake_kind, .arg_ = {{client}, {stream}, {.constant = host}, {.number = false}}};
}

weft_op weft_tls_accept(weft_tls *server, weft_stream *stream) {
    return (weft_op){&handshake_kind, .arg_ = {{server}, {stream}, {NULL}, {.number = true}}};
}

static const char *ask(const weft_stream *stream, const char *(*question)(const struct session *session)) {
    struct session *session = session_of(stream);
    if (!session) return NULL;
    pthread_mutex_lock(&session->lock);
    const char *answer = question(session);
    pthread_mutex_unlock(&session->lock);
    return answer;
}

static const char *protocol_of(const struct session *session) {
    return session->protocol;
}

static const char *server_name_of(const struct session *session) {
    return session->is_established ? SSL_get_servername(session->ssl, TLSEXT_NAMETYPE_host_name) : NULL;
}

static const char *reason_of(const struct session *session) {
    return session->reason[0] ? session->reason : NULL;
}

const char *weft_tls_protocol(const weft_stream *stream) {
    return ask(stream, protocol_of);
}

const char *weft_tls_server_name(const weft_stream *stream) {
    return ask(stream, server_name_of);
}

const char *weft_tls_error(const weft_stream *stream) {
    return ask(stream, reason_of);
}
