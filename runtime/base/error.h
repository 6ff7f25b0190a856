/* The library's error convention. */
#pragma once

#include <errno.h>
#include <stddef.h>

/* For a function that makes an object: sets errno from a negative errno, and returns NULL. */
static inline void *fail_with(int error) {
    errno = -error;
    return NULL;
}
