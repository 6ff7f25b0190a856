#include "tests/support/support.h"
#include "timer/wheel.h"

SUITE(wheel);

enum { TIMERS = 200 };

static struct wheel wheel;
static struct timer timers[TIMERS];
static uint64_t added_at[TIMERS]; /* 0 if it is not in the wheel */

/* The model: the earliest deadline, and of equal ones the first added. */
static int model_first(void) {
    int first = -1;
    for (int i = 0; i < TIMERS; i++) {
        if (!added_at[i]) continue;
        if (first < 0 || timers[i].deadline_ns < timers[first].deadline_ns ||
            (timers[i].deadline_ns == timers[first].deadline_ns && added_at[i] < added_at[first]))
            first = i;
    }
    return first;
}

/* Of any order of magnitude up to 2^bits. */
static int64_t random_span(uint64_t *seed, uint32_t bits) {
    uint64_t all = (uint64_t)random_under(seed, UINT32_MAX) << 32 | random_under(seed, UINT32_MAX);
    return (int64_t)(all >> (63 - random_under(seed, bits)));
}

static bool firing_agrees(int64_t now_ns) {
    for (;;) {
        int first = model_first();
        bool is_due = first >= 0 && timers[first].deadline_ns <= now_ns;
        if (first >= 0 && wheel_next(&wheel) > timers[first].deadline_ns) return false;
        if (wheel_pop_due(&wheel, now_ns) != (is_due ? &timers[first] : NULL)) return false;
        if (!is_due) return wheel_next(&wheel) > now_ns;
        added_at[first] = 0;
    }
}

Test(wheel, agrees_with_a_sorted_list_at_every_scale) {
    for (uint64_t run = 0; run < 12; run++) {
        uint64_t seed = run;
        int64_t now_ns = random_span(&seed, 61);
        wheel = (struct wheel){0};
        for (int i = 0; i < TIMERS; i++) added_at[i] = 0;
        for (uint64_t step = 1; step < 4000; step++) {
            uint32_t i = random_under(&seed, TIMERS);
            if (added_at[i]) wheel_remove(&wheel, &timers[i]);
            added_at[i] = added_at[i] ? 0 : step;
            timers[i].deadline_ns = now_ns + random_span(&seed, 4 + 5 * (uint32_t)run);
            if (added_at[i]) wheel_add(&wheel, &timers[i]);
            if (step % 8) continue;
            now_ns += random_span(&seed, 2 + 4 * (uint32_t)run);
            if (!firing_agrees(now_ns)) cr_assert_fail("run %d, step %d", (int)run, (int)step);
        }
        cr_assert(firing_agrees(INT64_MAX - 1));
    }
}

Test(wheel, next_is_the_exact_deadline_at_every_level) {
    for (int bits = 1; bits < 63; bits++) {
        timers[0].deadline_ns = ((int64_t)1 << bits) + 1;
        wheel_add(&wheel, &timers[0]);
        cr_assert_eq(wheel_next(&wheel), timers[0].deadline_ns);
        wheel_remove(&wheel, &timers[0]);
        cr_assert_eq(wheel_next(&wheel), WEFT_FOREVER);
    }
}
