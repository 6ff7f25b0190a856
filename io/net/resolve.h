/* From an endpoint to the addresses to try. */
#pragma once

#include "io/net/address.h"

enum { MOST_ADDRESSES = 16 };

/* Blocks while it looks a name up. Stores the addresses in the resolver's order, but with the families taking
 * turns, so that one that is broken costs a single stagger. Returns their number, at least 1, or an error. */
int resolve_blocking(const struct endpoint *endpoint, weft_address addresses[MOST_ADDRESSES]);

/* The same as a call, for up to capacity addresses. */
struct resolve {
    struct endpoint endpoint;
    weft_address *addresses;
    size_t capacity;
    struct lookup *lookup;
};
WEFT_ASYNC_DECLARE(resolve);
