/* What priorities gain, and what groups and strands cost. */
#include "bench.h"

enum { TICKS = 500, BULK_TASKS_PER_WORKER = 8, SUBMISSIONS = 10000 };
#define TICK_NS WEFT_MS(1)
#define SLICE_NS WEFT_US(100)

/* Keeps a worker busy until it is cancelled. */
struct bulk {
    int64_t slice_end_ns;
};
WEFT_ASYNC(bulk) {
    for (;;) {
        self->slice_end_ns = weft_now() + SLICE_NS;
        while (weft_now() < self->slice_end_ns) continue;
        WEFT_TRY(weft_yield());
    }
}
WEFT_END

struct control {
    double *lateness_ns;
    int64_t ticks, due_ns;
};
WEFT_ASYNC(control) {
    for (self->due_ns = weft_now(); self->ticks < TICKS; self->ticks++) {
        self->due_ns += TICK_NS;
        WEFT_TRY(weft_sleep_until(self->due_ns));
        self->lateness_ns[self->ticks] = (double)(weft_now() - self->due_ns);
    }
    WEFT_RETURN(self->ticks);
}
WEFT_END

/* Runs the control loop at `priority`, beside the bulk tasks. */
struct plant {
    weft_priority priority;
    double *lateness_ns;
    weft_task **bulk;
    size_t bulk_count;
};
WEFT_ASYNC(plant) {
    for (size_t i = 0; i < self->bulk_count; i++)
        self->bulk[i] = must(weft_spawn(WEFT_CO(bulk, .slice_end_ns = 0)));
    weft_spawn_options options = {.priority = self->priority};
    weft_task *loop = weft_spawn_with(NULL, &options, WEFT_CO(control, .lateness_ns = self->lateness_ns));
    int64_t result;
    WEFT_AWAIT(result, weft_join(loop));
    expect(result, TICKS);
    while (self->bulk_count > 0) {
        weft_cancel(self->bulk[--self->bulk_count]);
        WEFT_AWAIT(result, weft_join(self->bulk[self->bulk_count]));
        expect(result, -ECANCELED);
    }
}
WEFT_END

/* The 99th percentile of how late a 1 kHz loop wakes. */
static double control_loop_p99_ns(const struct bench *bench, weft_priority priority) {
    double lateness_ns[TICKS];
    size_t count = (size_t)bench->workers * BULK_TASKS_PER_WORKER;
    weft_task **bulk = must(calloc(count, sizeof(weft_task *)));
    expect(run_in_task(bench, WEFT_CO(plant, .priority = priority, .lateness_ns = lateness_ns, .bulk = bulk,
                                      .bulk_count = count)),
           0);
    free((void *)bulk);
    return percentile(lateness_ns, TICKS, 99);
}

WORKLOAD(control_loop, "ns") {
    return control_loop_p99_ns(bench, WEFT_PRIORITY_REALTIME);
}

WORKLOAD(control_loop_no_priority, "ns") {
    return control_loop_p99_ns(bench, WEFT_PRIORITY_NORMAL);
}

/* Only the group or the strand guards this count, so tasks that overlap would lose increments. */
static int64_t serial_count;

struct increment {
    int64_t *count;
};
WEFT_ASYNC(increment) {
    ++*self->count;
}
WEFT_END

/* The shape of spawn_many, so the difference between the two is the policy's cost. */
static int64_t run_serially(const struct bench *bench, weft_task *(*submit)(void *policy), void *policy) {
    serial_count = 0;
    expect(run_fan_out(bench, SUBMISSIONS, submit, policy), 0);
    expect(serial_count, SUBMISSIONS);
    return SUBMISSIONS;
}

static weft_task *submit_to_group(void *policy) {
    weft_group *group = policy;
    weft_spawn_options options = {.groups = &group, .group_count = 1};
    return weft_spawn_with(NULL, &options, WEFT_CO(increment, .count = &serial_count));
}

TIMED_WORKLOAD(group) {
    static weft_group *group;
    if (!group) group = must(weft_group_new(bench->runtime, 1));
    return run_serially(bench, submit_to_group, group);
}

static weft_task *submit_to_strand(void *strand) {
    return weft_strand_submit(strand, WEFT_CO(increment, .count = &serial_count));
}

TIMED_WORKLOAD(strand) {
    static weft_strand *strand;
    if (!strand) strand = must(weft_strand_new(bench->runtime, NULL));
    return run_serially(bench, submit_to_strand, strand);
}
