/* Each function of the layer tries OpenSSL once, under the lock. Since the transport takes every write,
 * OpenSSL only ever waits to read, and a write never needs the peer. */
#include "io/tls/session.h"

#include <openssl/err.h>
#include <poll.h>
#include <string.h>

/* What one write encrypts: four full records, which then share a system call. */
enum { MAX_WRITE = 4 * SSL3_RT_MAX_PLAIN_LENGTH };

static void destroy(void *state) {
    struct session *session = state;
    SSL_free(session->ssl);
    transport_drop_backlog(&session->transport);
    weft_tls_free(session->tls);
    pthread_mutex_destroy(&session->lock);
    free(session->host);
    free(session->protocol);
    free(session);
}

struct session *session_new(weft_tls *tls, int fd) {
    struct session *session = calloc(1, sizeof *session);
    if (!session) return NULL;
    atomic_fetch_add(&tls->holds, 1);
    session->tls = tls;
    session->transport.fd = fd;
    pthread_mutex_init(&session->lock, NULL);
    session->ssl = SSL_new(tls->contexts[0]);
    BIO *bio = session->ssl ? transport_bio_new(tls->transport_method, &session->transport) : NULL;
    if (!bio) {
        ERR_clear_error();
        destroy(session);
        return NULL;
    }
    SSL_set_bio(session->ssl, bio, bio);
    if (tls->is_server)
        SSL_set_accept_state(session->ssl);
    else
        SSL_set_connect_state(session->ssl);
    return session;
}

static int note(struct session *session, int error, const char *subject, const char *cause) {
    if (!session->reason[0]) snprintf(session->reason, REASON_SIZE, "%s: %s", subject, cause);
    return error;
}

/* After a call of OpenSSL has failed for good. */
static int fail(struct session *session) {
    long verdict = SSL_get_verify_result(session->ssl);
    bool is_rejected = SSL_get_verify_mode(session->ssl) != SSL_VERIFY_NONE && verdict != X509_V_OK;
    if (is_rejected) note(session, 0, "the peer's certificate", X509_verify_cert_error_string(verdict));

    char unused[REASON_SIZE];
    int error = reason_take(session->reason[0] ? unused : session->reason, "TLS", -EPROTO);
    uint32_t events;
    transport_flush(&session->transport, &events); /* the alert, if there is room for it */
    return session->failure = is_rejected ? -EKEYREJECTED : error;
}

/* After a call of OpenSSL has asked for more input. */
static int await_input(struct session *session, uint32_t *events) {
    int error = session->transport.receive_error;
    if (error) return note(session, error, "the connection was cut", "it ended with no close_notify");
    *events = POLLIN;
    return -EAGAIN;
}

static int establish(struct session *session) {
    const unsigned char *protocol;
    unsigned size;
    SSL_get0_alpn_selected(session->ssl, &protocol, &size);
    if (size && !(session->protocol = strndup((const char *)protocol, size))) return -ENOMEM;
    session->is_established = true;
    return 0;
}

/* Each flight is sent whole before the next is read, so there is one thing to wait for at a time. */
static int try_handshake(struct session *session, uint32_t *events) {
    if (session->failure) return session->failure;
    if (session->is_established) return 0;
    ERR_clear_error();
    int outcome = SSL_get_error(session->ssl, SSL_do_handshake(session->ssl));
    if (outcome != SSL_ERROR_NONE && outcome != SSL_ERROR_WANT_READ) return fail(session);
    int error = transport_flush(&session->transport, events);
    if (error) return error;
    return outcome == SSL_ERROR_NONE ? establish(session) : await_input(session, events);
}

static int check_usable(const struct session *session) {
    if (session->failure) return session->failure;
    return session->is_established ? 0 : -ENOTCONN;
}

static int64_t try_read(struct session *session, void *buf, size_t size, uint32_t *events) {
    int error = check_usable(session);
    if (error) return error;
    size_t got = 0;
    ERR_clear_error();
    switch (SSL_get_error(session->ssl, SSL_read_ex(session->ssl, buf, size, &got))) {
    case SSL_ERROR_NONE: return (int64_t)got;
    case SSL_ERROR_ZERO_RETURN: return 0;
    case SSL_ERROR_WANT_READ: return await_input(session, events);
    default: return fail(session);
    }
}

static int64_t try_write(struct session *session, const void *buf, size_t size, uint32_t *events) {
    int error = check_usable(session);
    if (!error) error = session->has_sent_end ? -EPIPE : transport_flush(&session->transport, events);
    if (error) return error;
    size_t taken = 0;
    ERR_clear_error();
    if (!SSL_write_ex(session->ssl, buf, size < MAX_WRITE ? size : MAX_WRITE, &taken)) return fail(session);
    return session->transport.send_error ? session->transport.send_error : (int64_t)taken;
}

/* A second SSL_shutdown would read. */
static int try_shutdown(struct session *session, uint32_t *events) {
    int error = check_usable(session);
    if (error) return error;
    ERR_clear_error();
    if (!session->has_sent_end && SSL_shutdown(session->ssl) < 0) return fail(session);
    session->has_sent_end = true;
    return transport_flush(&session->transport, events);
}

static struct session *enter(void *state) {
    struct session *session = state;
    pthread_mutex_lock(&session->lock);
    return session;
}

static int64_t leave(void *state, int64_t result) {
    pthread_mutex_unlock(&((struct session *)state)->lock);
    return result;
}

static int layer_handshake(void *state, uint32_t *events) {
    return (int)leave(state, try_handshake(enter(state), events));
}

static int64_t layer_read(void *state, void *buf, size_t size, uint32_t *events) {
    return leave(state, try_read(enter(state), buf, size, events));
}

static int64_t layer_write(void *state, const void *buf, size_t size, uint32_t *events) {
    return leave(state, try_write(enter(state), buf, size, events));
}

static int layer_flush(void *state, uint32_t *events) {
    return (int)leave(state, transport_flush(&enter(state)->transport, events));
}

static int layer_shutdown(void *state, uint32_t *events) {
    return (int)leave(state, try_shutdown(enter(state), events));
}

const struct stream_layer session_layer = {
    .handshake = layer_handshake,
    .read = layer_read,
    .write = layer_write,
    .flush = layer_flush,
    .shutdown = layer_shutdown,
    .destroy = destroy,
};
