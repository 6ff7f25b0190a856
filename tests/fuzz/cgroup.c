/* The input is the files that the parser opens, one after the other, with a zero byte between them. */
#include "runtime/base/cgroup.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct input {
    const char *at;
    size_t left;
};

static FILE *open_next(const char *path, void *arg) {
    struct input *input = arg;
    if (strlen(path) >= PATH_MAX) abort();
    if (!input->left) return NULL;
    size_t size = strnlen(input->at, input->left), used = size < input->left ? size + 1 : size;
    FILE *file = size ? fmemopen((void *)input->at, size, "r") : NULL;
    input->at += used;
    input->left -= used;
    return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (cgroup_cpu_limit(open_next, &(struct input){(const char *)data, size}) == 0) abort();
    return 0;
}
