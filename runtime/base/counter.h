/* A count that one thread raises and any may read, at the cost of a plain increment. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct counter {
    _Atomic uint64_t value;
};

/* Relaxed load: only this thread writes. Release: pairs with the load in counter_read, so that whoever sees a
 * task counted as finished also sees its children counted as spawned. */
static inline void counter_add(struct counter *counter, uint64_t amount) {
    uint64_t value = atomic_load_explicit(&counter->value, memory_order_relaxed);
    atomic_store_explicit(&counter->value, value + amount, memory_order_release);
}

static inline uint64_t counter_read(const struct counter *counter) {
    return atomic_load(&counter->value);
}
