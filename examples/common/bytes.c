#include "bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 512 };

static bool make_room(struct bytes *bytes, size_t more) {
    if (bytes->failed) return false;
    if (bytes->data && more <= bytes->capacity - bytes->size) return true;
    size_t capacity = 2 * bytes->size + more + FIRST_CAPACITY;
    char *data = realloc(bytes->data, capacity);
    if (data) *bytes = (struct bytes){data, bytes->size, capacity};
    bytes->failed = !data;
    return data;
}

void bytes_add(struct bytes *bytes, struct slice more) {
    if (more.size == 0 || !make_room(bytes, more.size)) return;
    memcpy(bytes->data + bytes->size, more.data, more.size);
    bytes->size += more.size;
}

void bytes_printf(struct bytes *bytes, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        bytes->failed = true;
        return;
    }
    bytes_add(bytes, (struct slice){text, (size_t)size});
    free(text);
}

void bytes_clear(struct bytes *bytes) {
    free(bytes->data);
    *bytes = (struct bytes){0};
}
