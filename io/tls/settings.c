/* Turns options into OpenSSL's contexts. */
#include "io/tls/settings.h"

#include "io/tls/reason.h"
#include "io/tls/transport.h"
#include "runtime/base/error.h"
#include "runtime/base/sized.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

enum { MAX_CHAINS = 65536, MAX_PROTOCOLS_SIZE = 4096 };

static _Thread_local char last_reason[REASON_SIZE];

const char *weft_tls_new_error(void) {
    return last_reason[0] ? last_reason : NULL;
}

static int blame(const char *subject, int fallback) {
    return reason_take(last_reason, subject, fallback);
}

void weft_tls_free(weft_tls *tls) {
    if (!tls || atomic_fetch_sub(&tls->holds, 1) > 1) return;
    for (size_t i = 0; i < tls->context_count; i++) SSL_CTX_free(tls->contexts[i]);
    BIO_meth_free(tls->transport_method);
    free(tls->protocols);
    free(tls);
}

/* Without this, OpenSSL would ask on the terminal. */
static int refuse_passphrase(char *buf, int size, int is_writing, void *arg) {
    (void)buf, (void)size, (void)is_writing, (void)arg;
    return -1;
}

/* Sessions are never resumed. Tickets that a client has not read when it closes would reset the connection,
 * and take with them what it sent last. */
static SSL_CTX *context_new(bool is_server) {
    SSL_CTX *context = SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method());
    if (!context) return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    return context;
}

static int set_protocols(weft_tls *tls, const char *list) {
    size_t size = strlen(list) + 1;
    if (size > MAX_PROTOCOLS_SIZE) return blame("protocols", -EINVAL);
    if (!(tls->protocols = malloc(size))) return blame("protocols", -ENOMEM);
    tls->protocols_size = (unsigned)size;
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strcspn(list + at, ",");
        if (length == 0 || length > UINT8_MAX) return blame("protocols", -EINVAL);
        tls->protocols[at] = (unsigned char)length;
        memcpy(tls->protocols + at + 1, list + at, length);
    }
    return 0;
}

/* After a failure, *made is still to be freed. */
static int settings_new(weft_tls **made, bool is_server, size_t context_count, const char *protocols) {
    weft_tls *tls = *made = calloc(1, sizeof *tls + context_count * sizeof(SSL_CTX *));
    if (!tls) return blame("settings", -ENOMEM);
    atomic_init(&tls->holds, 1);
    tls->is_server = is_server;
    tls->context_count = context_count;
    if (!(tls->transport_method = transport_method_new())) return blame("settings", -ENOMEM);
    for (size_t i = 0; i < context_count; i++) {
        if (!(tls->contexts[i] = context_new(is_server))) return blame("settings", -ENOMEM);
    }
    return protocols ? set_protocols(tls, protocols) : 0;
}

static void forget_failures(void) {
    ERR_clear_error();
    last_reason[0] = '\0';
}

static weft_tls *conclude(weft_tls *tls, int error) {
    if (!error) return tls;
    weft_tls_free(tls);
    return fail_with(error);
}

static int load_chain(SSL_CTX *context, const char *cert_file, const char *key_file) {
    if (!cert_file || !key_file) return blame("a chain and its key go together", -EINVAL);
    if (!SSL_CTX_use_certificate_chain_file(context, cert_file)) return blame(cert_file, -EINVAL);
    if (!SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(context))
        return blame(key_file, -EINVAL);
    return 0;
}

static int verify_peers(SSL_CTX *context, const char *ca_file) {
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (ca_file) return SSL_CTX_load_verify_file(context, ca_file) ? 0 : blame(ca_file, -EINVAL);
    return SSL_CTX_set_default_verify_paths(context) ? 0 : blame("the system's certificates", -EINVAL);
}

static int set_up_client(weft_tls *tls, const weft_tls_client_options *options) {
    SSL_CTX *context = tls->contexts[0];
    if (tls->protocols && SSL_CTX_set_alpn_protos(context, tls->protocols, tls->protocols_size) != 0)
        return blame("protocols", -ENOMEM);
    int error = options->insecure ? 0 : verify_peers(context, options->ca_file);
    if (!error && (options->cert_file || options->key_file))
        error = load_chain(context, options->cert_file, options->key_file);
    return error;
}

weft_tls *weft_tls_client_new_(const weft_tls_client_options *given, size_t size) {
    forget_failures();
    weft_tls_client_options options;
    if (sized_read(&options, sizeof options, given, size) < 0) return fail_with(blame("options", -EINVAL));
    weft_tls *tls;
    int error = settings_new(&tls, false, 1, options.protocols);
    return conclude(tls, error ? error : set_up_client(tls, &options));
}

static int choose_chain(SSL *ssl, int *alert, void *arg) {
    const weft_tls *tls = arg;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    for (size_t i = 0; name && i < tls->context_count; i++) {
        if (X509_check_host(SSL_CTX_get0_certificate(tls->contexts[i]), name, 0, 0, NULL) != 1) continue;
        if (SSL_set_SSL_CTX(ssl, tls->contexts[i])) break;
        *alert = SSL_AD_INTERNAL_ERROR;
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    }
    return SSL_TLSEXT_ERR_OK;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *arg) {
    (void)ssl;
    const weft_tls *tls = arg;
    int outcome = SSL_select_next_proto((unsigned char **)chosen, chosen_size, tls->protocols,
                                        tls->protocols_size, offered, offered_size);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int set_up_server(weft_tls *tls, const weft_tls_server_options *options) {
    int error = 0;
    for (size_t i = 0; !error && i < tls->context_count; i++) {
        SSL_CTX *context = tls->contexts[i];
        SSL_CTX_set_tlsext_servername_callback(context, choose_chain);
        SSL_CTX_set_tlsext_servername_arg(context, tls);
        if (tls->protocols) SSL_CTX_set_alpn_select_cb(context, choose_protocol, tls);
        error = load_chain(context, options->cert_files[i], options->key_files[i]);
        if (!error && options->client_ca_file) error = verify_peers(context, options->client_ca_file);
    }
    return error;
}

weft_tls *weft_tls_server_new_(const weft_tls_server_options *given, size_t size) {
    forget_failures();
    weft_tls_server_options options;
    if (sized_read(&options, sizeof options, given, size) < 0) return fail_with(blame("options", -EINVAL));
    if (!options.cert_files || !options.key_files || options.cert_count == 0 ||
        options.cert_count > MAX_CHAINS)
        return fail_with(blame("a server needs a chain and its key", -EINVAL));
    weft_tls *tls;
    int error = settings_new(&tls, true, options.cert_count, options.protocols);
    return conclude(tls, error ? error : set_up_server(tls, &options));
}
