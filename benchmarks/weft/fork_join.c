/* Trees of tasks, each joining its children. */
#include "bench.h"

#include <unistd.h>

enum { FIB_N = 27, SKYNET_BRANCHES = 10, SKYNET_LEAVES = 1000000, SKYNET_SPAWNS = 1111110 };

struct fib {
    int64_t n;
    weft_task *left;
    int64_t right;
};
WEFT_ASYNC(fib) {
    if (self->n < 2) WEFT_RETURN(self->n);
    self->left = weft_spawn(WEFT_CO(fib, .n = self->n - 1));
    WEFT_AWAIT(self->right, WEFT_CALL(fib, .n = self->n - 2));
    int64_t left;
    WEFT_AWAIT(left, weft_join(self->left));
    WEFT_RETURN(left + self->right);
}
WEFT_END

static int64_t serial_fib(int64_t n) {
    int64_t current = 0, next = 1;
    for (; n > 0; n--) {
        next += current;
        current = next - current;
    }
    return current;
}

/* Returns the count of spawns. */
static int64_t run_fib(const struct bench *bench) {
    int64_t n = bench->argument ? bench->argument : FIB_N;
    expect(run_in_task(bench, WEFT_CO(fib, .n = n)), serial_fib(n));
    return serial_fib(n + 1) - 1;
}

WORKLOAD(fib, "ns") {
    return time_rounds(bench, run_fib);
}

WORKLOAD(fib_memory, "bytes") {
    run_fib(bench);
    return memory_bytes(getpid(), "VmHWM:");
}

struct skynet {
    int64_t base, size;
    weft_task *children[SKYNET_BRANCHES];
    int64_t joined, sum;
};
WEFT_ASYNC(skynet) {
    if (self->size == 1) WEFT_RETURN(self->base);
    for (int64_t i = 0, size = self->size / SKYNET_BRANCHES; i < SKYNET_BRANCHES; i++)
        self->children[i] = weft_spawn(WEFT_CO(skynet, .base = self->base + i * size, .size = size));
    for (; self->joined < SKYNET_BRANCHES; self->joined++) {
        int64_t result;
        WEFT_AWAIT(result, weft_join(self->children[self->joined]));
        self->sum += result;
    }
    WEFT_RETURN(self->sum);
}
WEFT_END

TIMED_WORKLOAD(skynet) {
    expect(run_in_task(bench, WEFT_CO(skynet, .size = SKYNET_LEAVES)),
           (int64_t)SKYNET_LEAVES * (SKYNET_LEAVES - 1) / 2);
    return SKYNET_SPAWNS;
}
