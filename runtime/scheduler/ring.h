/* A worker's run queue. The owner pushes at the tail and pops at either end; thieves take from the head.
 *
 *        steal         head                tail
 *          | claimed by  |  runnable tasks   |   free
 *          |   a thief   |                   |
 *
 * The three positions share one word, so each push or pop is one atomic, and whoever changes the word has
 * seen all of it. A slot is read only after the word has made it the reader's, which is why a word that has
 * come back to an old value does no harm. Only the owner writes slots, and only free ones; every access to
 * the word is seq_cst, and that orders the slots' plain accesses too. */
#pragma once

#include "runtime/base/compiler.h"
#include "runtime/base/shuffle.h"

#include <stdatomic.h>
#include <weft.h>

/* Tests use 4, so that every corner is reached often. */
#ifndef RING_SLOTS
#define RING_SLOTS 256
#endif

struct ring {
    _Atomic uint64_t word;
    weft_task *slots[RING_SLOTS];
};

/* The tail is on top, so that adding to it wraps by itself. The other two have a spare bit above them, for
 * their carry. */
enum { RING_HEAD_SHIFT = 24, RING_TAIL_SHIFT = 48 };
#define RING_CARRIES ((uint64_t)1 << 16 | (uint64_t)1 << (RING_HEAD_SHIFT + 16))

struct positions {
    uint16_t steal, head, tail;
};

static inline struct positions ring_unpack(uint64_t word) {
    return (struct positions){(uint16_t)word, (uint16_t)(word >> RING_HEAD_SHIFT),
                              (uint16_t)(word >> RING_TAIL_SHIFT)};
}

static inline uint64_t ring_pack(struct positions at) {
    return at.steal | (uint64_t)at.head << RING_HEAD_SHIFT | (uint64_t)at.tail << RING_TAIL_SHIFT;
}

static inline unsigned ring_length(const struct ring *ring) {
    struct positions at = ring_unpack(atomic_load(&ring->word));
    return (uint16_t)(at.tail - at.head);
}

/* Owner only. Thieves can only add to it. */
static inline unsigned ring_room(const struct ring *ring) {
    struct positions at = ring_unpack(atomic_load(&ring->word));
    return RING_SLOTS - (uint16_t)(at.tail - at.steal);
}

/* Owner only. There must be room. */
static inline void ring_push_all(struct ring *ring, weft_task *const *tasks, unsigned count) {
    unsigned tail = ring_unpack(atomic_load(&ring->word)).tail;
    for (unsigned i = 0; i < count; i++) ring->slots[(tail + i) % RING_SLOTS] = tasks[i];
    atomic_fetch_add(&ring->word, count * ((uint64_t)1 << RING_TAIL_SHIFT));
}

/* Owner only. Returns false if it is full. */
static inline bool ring_push(struct ring *ring, weft_task *task) {
    struct positions at = ring_unpack(atomic_load(&ring->word));
    if (unlikely((uint16_t)(at.tail - at.steal) == RING_SLOTS)) return false;
    ring->slots[at.tail % RING_SLOTS] = task;
    shuffle_point();
    atomic_fetch_add(&ring->word, (uint64_t)1 << RING_TAIL_SHIFT);
    return true;
}

/* The word without its oldest task. Unless a thief is at work, the steal position moves along. */
static inline uint64_t ring_advance(uint64_t word) {
    struct positions at = ring_unpack(word);
    return (word + ((uint64_t)1 << RING_HEAD_SHIFT) + (at.steal == at.head)) & ~RING_CARRIES;
}

/* Owner only. Returns NULL if it is empty. */
static inline weft_task *ring_pop_oldest(struct ring *ring) {
    uint64_t word = atomic_load(&ring->word);
    for (;;) {
        struct positions at = ring_unpack(word);
        if (at.head == at.tail) return NULL;
        shuffle_point();
        if (atomic_compare_exchange_weak(&ring->word, &word, ring_advance(word)))
            return ring->slots[at.head % RING_SLOTS];
    }
}

/* Owner only. A push and a pop of the oldest in one step, which leaves the length as it was and so needs no
 * announcing. Returns NULL, and does neither, if the ring is empty or full or a thief gets in between. */
static inline weft_task *ring_rotate(struct ring *ring, weft_task *task) {
    uint64_t word = atomic_load(&ring->word);
    struct positions at = ring_unpack(word);
    if (unlikely(at.head == at.tail || (uint16_t)(at.tail - at.steal) == RING_SLOTS)) return NULL;
    ring->slots[at.tail % RING_SLOTS] = task;
    shuffle_point();
    uint64_t next = ring_advance(word) + ((uint64_t)1 << RING_TAIL_SHIFT);
    return likely(atomic_compare_exchange_strong(&ring->word, &word, next))
               ? ring->slots[at.head % RING_SLOTS]
               : NULL;
}

/* Owner only. Returns NULL if it is empty, as when a thief took the last task first. */
static inline weft_task *ring_pop_newest(struct ring *ring) {
    uint64_t word = atomic_load(&ring->word);
    for (;;) {
        struct positions at = ring_unpack(word);
        if (at.head == at.tail) return NULL;
        shuffle_point();
        if (atomic_compare_exchange_weak(&ring->word, &word, word - ((uint64_t)1 << RING_TAIL_SHIFT)))
            return ring->slots[(at.tail - 1U) % RING_SLOTS];
    }
}

/* Owner only. Takes this very task out, and returns false if it is not there. The newer ones are hidden for a
 * moment, so the caller must announce them as after a push. */
bool ring_remove(struct ring *ring, const weft_task *task);

/* Any thread. Takes the older half, rounded up, but at most limit tasks. Returns how many: 0 if it is empty
 * or another thief is at work. */
unsigned ring_steal(struct ring *ring, weft_task **tasks, unsigned limit);
