/* Addresses as text. */
#pragma once

#include <sys/socket.h>

struct address {
    struct sockaddr_storage storage;
    socklen_t size;
};

/* Takes "A.B.C.D:PORT", "[IPV6]:PORT" and ":PORT". Returns 0 or -EINVAL. */
int address_parse(const char *text, struct address *address);
