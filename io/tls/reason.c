#include "io/tls/reason.h"

#include <openssl/err.h>
#include <stdio.h>
#include <weft.h>

int reason_take(char reason[REASON_SIZE], const char *subject, int fallback) {
    unsigned long code = ERR_peek_error();
    int error = ERR_SYSTEM_ERROR(code) ? -ERR_GET_REASON(code) : 0;
    if (!error) error = ERR_GET_REASON(code) == ERR_R_MALLOC_FAILURE ? -ENOMEM : fallback;
    const char *cause = ERR_SYSTEM_ERROR(code) ? NULL : ERR_reason_error_string(code);
    snprintf(reason, REASON_SIZE, "%.180s: %s", subject, cause ? cause : weft_strerror(error));
    ERR_clear_error();
    return error;
}
