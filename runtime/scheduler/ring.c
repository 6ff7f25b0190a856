#include "runtime/scheduler/ring.h"

/* Returns how many tasks are newer than this one, or -1. */
static int count_newer(const struct ring *ring, struct positions at, const weft_task *task) {
    int length = (uint16_t)(at.tail - at.head);
    for (int newer = 0; newer < length; newer++)
        if (ring->slots[(at.tail - 1U - (unsigned)newer) % RING_SLOTS] == task) return newer;
    return -1;
}

/* Draws the tail back to the task, closes the gap, and pushes the newer ones again. */
bool ring_remove(struct ring *ring, const weft_task *task) {
    uint64_t word = atomic_load(&ring->word);
    struct positions at = ring_unpack(word);
    int newer = count_newer(ring, at, task);
    do {
        at = ring_unpack(word);
        if (newer < 0 || newer >= (uint16_t)(at.tail - at.head)) return false;
    } while (
        !atomic_compare_exchange_weak(&ring->word, &word, word - ((uint64_t)(newer + 1) << RING_TAIL_SHIFT)));

    if (newer == 0) return true;
    shuffle_point();
    for (unsigned i = at.tail - (unsigned)newer; i != at.tail; i++)
        ring->slots[(i - 1) % RING_SLOTS] = ring->slots[i % RING_SLOTS];
    atomic_fetch_add(&ring->word, (uint64_t)newer << RING_TAIL_SHIFT);
    return true;
}

unsigned ring_steal(struct ring *ring, weft_task **tasks, unsigned limit) {
    uint64_t word = atomic_load(&ring->word);
    struct positions at;
    unsigned count;
    do { /* claim */
        at = ring_unpack(word);
        count = min(((uint16_t)(at.tail - at.head) + 1U) / 2, limit);
        if (count == 0 || at.steal != at.head) return 0;
        at.head = (uint16_t)(at.head + count);
    } while (!atomic_compare_exchange_weak(&ring->word, &word, ring_pack(at)));

    shuffle_point();
    for (unsigned i = 0; i < count; i++) tasks[i] = ring->slots[(at.steal + i) % RING_SLOTS];
    shuffle_point();

    word = ring_pack(at);
    do { /* release: the owner may have moved either end meanwhile */
        at = ring_unpack(word);
        at.steal = at.head;
    } while (!atomic_compare_exchange_weak(&ring->word, &word, ring_pack(at)));
    return count;
}
