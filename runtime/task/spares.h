/* Each worker keeps a few blocks of the tasks and calls that ended on it, for the next ones. A task that
 * lives for a few dozen nanoseconds would otherwise spend a fifth of them in the allocator, whose free is
 * slowest for just this pattern: the last block of a page, again and again. Sanitizers must see every free,
 * so under them nothing is kept. */
#pragma once

#include "runtime/base/memory.h"

enum { SPARE_STEP = 16, SPARE_SIZES = 32, MOST_SPARES = 64 };

struct spare {
    struct spare *next;
    size_t depth; /* counting itself */
};

struct spares {
    struct spare *of_size[SPARE_SIZES];
};

/* Each takes NULL for a thread that is no worker. A block may go back to any spares, with the size it was
 * taken for. */
static inline void *spares_take(struct spares *spares, size_t size) {
    size_t steps = (size - 1) / SPARE_STEP;
    struct spare *spare = likely(spares && steps < SPARE_SIZES) ? spares->of_size[steps] : NULL;
    if (!spare) return memory_alloc((steps + 1) * SPARE_STEP);
    spares->of_size[steps] = spare->next;
    return spare;
}

static inline void spares_give(struct spares *spares, void *block, size_t size) {
#ifndef SYSTEM_ALLOCATOR
    size_t steps = (size - 1) / SPARE_STEP;
    if (likely(spares && steps < SPARE_SIZES)) {
        struct spare *next = spares->of_size[steps];
        size_t depth = next ? next->depth + 1 : 1;
        if (likely(depth <= MOST_SPARES)) {
            *(struct spare *)block = (struct spare){next, depth};
            spares->of_size[steps] = block;
            return;
        }
    }
#endif
    (void)spares;
    (void)size;
    memory_free(block);
}

static inline void spares_free(struct spares *spares) {
    for (size_t steps = 0; steps < SPARE_SIZES; steps++)
        while (spares->of_size[steps]) memory_free(spares_take(spares, (steps + 1) * SPARE_STEP));
}
