/* Bytes that are borrowed, and bytes that are being put together. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Bytes that belong to someone else. No zero ends them. */
struct slice {
    const char *data;
    size_t size;
};

static inline struct slice slice_of(const char *text) {
    return (struct slice){text, strlen(text)};
}

/* A buffer that grows; zeroed, it is empty. A lack of memory sticks, so that a caller checks only once. */
struct bytes {
    char *data;
    size_t size, capacity;
    bool failed;
};

void bytes_add(struct bytes *bytes, struct slice more);
void bytes_printf(struct bytes *bytes, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Leaves it empty, and holding no memory. */
void bytes_clear(struct bytes *bytes);
