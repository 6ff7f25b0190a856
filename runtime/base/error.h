/* The library's error convention. */
#pragma once

#include <errno.h>
#include <stddef.h>

/* For a function that makes an object: sets errno from a negative errno, and returns NULL. */
static inline void *fail_with(int error) {
    errno = -error;
    return NULL;
}

/* The way back: after such a function has failed, its error, which is never 0. */
static inline int last_error(void) {
    int error = errno;
    return error > 0 ? -error : -EIO;
}
