#include "io/net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

static int parse_port(const char *text) {
    int port = 0;
    if (!*text) return -EINVAL;
    for (; *text; text++) {
        if (*text < '0' || *text > '9') return -EINVAL;
        port = port * 10 + (*text - '0');
        if (port > UINT16_MAX) return -EINVAL;
    }
    return port;
}

int address_parse(const char *text, struct address *address) {
    const char *colon = text ? strrchr(text, ':') : NULL;
    int port = colon ? parse_port(colon + 1) : -EINVAL;
    char host[INET6_ADDRSTRLEN + 2] = "";
    if (port < 0 || (size_t)(colon - text) >= sizeof host) return -EINVAL;
    size_t length = (size_t)(colon - text);
    memcpy(host, text, length);

    *address = (struct address){0};
    if (length >= 2 && host[0] == '[' && host[length - 1] == ']') {
        struct sockaddr_in6 *six = (struct sockaddr_in6 *)&address->storage;
        *six = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
        address->size = sizeof *six;
        host[length - 1] = '\0';
        return inet_pton(AF_INET6, host + 1, &six->sin6_addr) == 1 ? 0 : -EINVAL;
    }
    struct sockaddr_in *four = (struct sockaddr_in *)&address->storage;
    *four = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    address->size = sizeof *four;
    return length == 0 || inet_pton(AF_INET, host, &four->sin_addr) == 1 ? 0 : -EINVAL;
}
