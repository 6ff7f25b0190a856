#include "timer/wheel.h"

void wheel_add(struct wheel *wheel, struct timer *timer) {
    int64_t time_ns = max(timer->deadline_ns, wheel->time_ns);
    uint64_t differing = (uint64_t)(time_ns ^ wheel->time_ns) | 1;
    unsigned level = (unsigned)(63 - __builtin_clzll(differing)) / WHEEL_DIGIT_BITS;
    unsigned digit = (unsigned)((uint64_t)time_ns >> level * WHEEL_DIGIT_BITS) % WHEEL_SLOTS;
    struct wheel_slot *slot = &wheel->slots[level * WHEEL_SLOTS + digit];

    if (!(wheel->occupied_slots[level] >> digit & 1)) {
        wheel->occupied_slots[level] |= (uint64_t)1 << digit;
        wheel->occupied_levels |= 1U << level;
        list_init(&slot->timers);
        slot->earliest_ns = time_ns;
    }
    slot->earliest_ns = min(slot->earliest_ns, time_ns);
    list_append(&slot->timers, &timer->link);
}

static void vacate(struct wheel *wheel, const struct wheel_slot *slot) {
    unsigned index = (unsigned)(slot - wheel->slots), level = index / WHEEL_SLOTS;
    wheel->occupied_slots[level] &= ~((uint64_t)1 << index % WHEEL_SLOTS);
    if (!wheel->occupied_slots[level]) wheel->occupied_levels &= ~(1U << level);
}

/* The last timer of a slot has that slot's head on both sides. */
void wheel_remove(struct wheel *wheel, struct timer *timer) {
    if (timer->link.next == timer->link.prev)
        vacate(wheel, container_of(timer->link.next, struct wheel_slot, timers));
    list_remove(&timer->link);
}

/* The wheel is not empty. */
static unsigned first_slot(const struct wheel *wheel) {
    unsigned level = (unsigned)__builtin_ctz(wheel->occupied_levels);
    return level * WHEEL_SLOTS + (unsigned)__builtin_ctzll(wheel->occupied_slots[level]);
}

int64_t wheel_next(const struct wheel *wheel) {
    return wheel->occupied_levels ? wheel->slots[first_slot(wheel)].earliest_ns : WEFT_FOREVER;
}

/* The wheel's time has moved into this slot, so each of its timers now belongs further down. */
static void cascade(struct wheel *wheel, struct wheel_slot *slot) {
    vacate(wheel, slot);
    list_for_each(link, &slot->timers) wheel_add(wheel, container_of(link, struct timer, link));
}

struct timer *wheel_pop_due(struct wheel *wheel, int64_t now_ns) {
    while (wheel->occupied_levels) {
        unsigned index = first_slot(wheel);
        struct wheel_slot *slot = &wheel->slots[index];
        if (slot->earliest_ns > now_ns) break;
        wheel->time_ns = slot->earliest_ns;
        if (index < WHEEL_SLOTS) {
            struct timer *timer = container_of(slot->timers.next, struct timer, link);
            wheel_remove(wheel, timer);
            return timer;
        }
        cascade(wheel, slot);
    }
    return NULL;
}
