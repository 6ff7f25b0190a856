/* In a build with WEFT_SHUFFLE, each point between two steps of a lock-free protocol now and then gives up
 * the CPU, so that tests reach interleavings that two quiet cores never would. Otherwise it is nothing. */
#pragma once

#ifdef WEFT_SHUFFLE
#include "runtime/base/random.h"

#include <sched.h>

static inline void shuffle_point(void) {
    static _Thread_local uint64_t state;
    if (!state) state = (uintptr_t)&state;
    if (random_below(&state, 64) == 0) sched_yield();
}
#else
static inline void shuffle_point(void) {
}
#endif
