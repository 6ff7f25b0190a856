/* A small seeded generator (SplitMix64), for picking victims and arms. Any state will do. */
#pragma once

#include <stdint.h>

/* Returns a number below bound, which is not 0. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (uint32_t)((bits >> 32) * bound >> 32);
}
