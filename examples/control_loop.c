/* A 1 kHz control loop at top priority, beside bulk work that keeps every worker busy.
 *
 * Nothing is preempted, so the loop is late by as much as is left of a slice of the bulk work. */
#include "common/usage.h"

#include <weft.h>

static const char USAGE[] = "Usage: control_loop [TICKS]\n"
                            "Runs a 1 kHz loop for TICKS ticks (default 2000) beside bulk work,\n"
                            "and prints how late it woke.\n";

enum { BULK_TASKS_PER_WORKER = 8, MAX_TICKS = 3600000 };
static const int64_t PERIOD = WEFT_MS(1), SLICE = WEFT_US(100);

struct bulk {
    int64_t slice;
};
WEFT_ASYNC(bulk) {
    for (;;) {
        int64_t end = weft_now() + self->slice;
        while (weft_now() < end) continue;
        WEFT_TRY(weft_yield());
    }
}
WEFT_END

struct control {
    int64_t *lateness;
    size_t ticks, tick;
    int64_t due;
};
WEFT_ASYNC(control) {
    for (self->due = weft_now(); self->tick < self->ticks; self->tick++) {
        self->due += PERIOD; /* counted from the last due time, so that lateness does not add up */
        WEFT_TRY(weft_sleep_until(self->due));
        self->lateness[self->tick] = weft_now() - self->due;
    }
}
WEFT_END

static int64_t run(int64_t *lateness, size_t ticks) {
    weft_runtime *rt = weft_runtime_new(NULL);
    if (!rt) return -errno;
    weft_stats stats;
    int64_t result = weft_runtime_stats(rt, &stats);
    for (size_t i = 0; result == 0 && i < stats.workers * BULK_TASKS_PER_WORKER; i++)
        result = weft_detach(weft_spawn_on(rt, WEFT_CO(bulk, .slice = SLICE)));

    if (result == 0) {
        weft_spawn_options urgent = {.priority = WEFT_PRIORITY_REALTIME};
        weft_task *loop =
            weft_spawn_with(rt, &urgent, WEFT_CO(control, .lateness = lateness, .ticks = ticks));
        /* Without a timeout this thread would help with the bulk work, and take a core from the workers. */
        result = weft_wait(weft_timeout(WEFT_MS(ticks) + WEFT_SEC(60), weft_join(loop)));
    }
    weft_runtime_free(rt); /* cancels the bulk work */
    return result;
}

static int ascending(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void report(int64_t *lateness, size_t ticks) {
    qsort(lateness, ticks, sizeof *lateness, ascending);
    int64_t median = lateness[ticks / 2], p99 = lateness[ticks * 99 / 100], worst = lateness[ticks - 1];
    printf("lateness of %zu ticks: median %.0f us, p99 %.0f us, worst %.0f us\n", ticks, (double)median / 1e3,
           (double)p99 / 1e3, (double)worst / 1e3);
}

int main(int argc, char **argv) {
    long ticks = argc > 1 ? number_up_to(MAX_TICKS, argv[1]) : 2000;
    if (argc > 2 || ticks < 1) return usage(argc, argv, USAGE);

    int64_t *lateness = calloc((size_t)ticks, sizeof *lateness);
    if (!lateness) return perror("control_loop"), 1;
    int64_t result = run(lateness, (size_t)ticks);
    if (result < 0)
        fprintf(stderr, "%s\n", weft_strerror(result));
    else
        report(lateness, (size_t)ticks);
    free(lateness);
    return result < 0;
}
