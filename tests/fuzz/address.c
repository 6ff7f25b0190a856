/* Any text either is refused, or gives an address whose own text gives the same address. Nothing is looked
 * up. */
#include "io/net/address.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *input = strndup((const char *)data, size), text[WEFT_ADDRESS_TEXT_SIZE];
    struct endpoint endpoint;
    int error = endpoint_parse(input, &endpoint);
    if (!error && endpoint.form == ENDPOINT_NAME)
        require(strncmp(input, endpoint.host, strlen(endpoint.host)) == 0);
    if (!error && endpoint.form == ENDPOINT_ADDRESS) {
        weft_address again;
        require(weft_address_format(&endpoint.address, text, sizeof text) > 0);
        require(weft_address_parse(text, &again) == 0 && again.size == endpoint.address.size);
        require(memcmp(&again.storage, &endpoint.address.storage, again.size) == 0);
    }
    free(input);
    return 0;
}
