/* Spawning, joining and yielding, and the memory of a task. */
#include "bench.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    SERIAL_SPAWNS = 100000,
    SERIAL_SPAWNS_FROM_MAIN = 5000,
    MANY_SPAWNS = 10000,
    CHAIN_LENGTH = 100000,
    YIELDERS = 200,
    YIELDS_EACH = 1000,
    IDLE_TASKS = 1000000,
};

struct constant {
    int64_t value;
};
WEFT_ASYNC(constant) {
    WEFT_RETURN(self->value);
}
WEFT_END

struct spawn_join {
    int64_t left, sum;
};
WEFT_ASYNC(spawn_join) {
    for (; self->left > 0; self->left--) {
        int64_t result;
        WEFT_AWAIT(result, weft_join(weft_spawn(WEFT_CO(constant, .value = 1))));
        self->sum += result;
    }
    WEFT_RETURN(self->sum);
}
WEFT_END

TIMED_WORKLOAD(spawn_join) {
    expect(run_in_task(bench, WEFT_CO(spawn_join, .left = SERIAL_SPAWNS)), SERIAL_SPAWNS);
    return SERIAL_SPAWNS;
}

TIMED_WORKLOAD(spawn_join_main) {
    int64_t sum = 0;
    for (int i = 0; i < SERIAL_SPAWNS_FROM_MAIN; i++)
        sum += weft_wait(weft_join(weft_spawn_on(bench->runtime, WEFT_CO(constant, .value = 1))));
    expect(sum, SERIAL_SPAWNS_FROM_MAIN);
    return SERIAL_SPAWNS_FROM_MAIN;
}

static weft_task *spawn_one(void *unused) {
    (void)unused;
    return weft_spawn(WEFT_CO(constant, .value = 1));
}

TIMED_WORKLOAD(spawn_many) {
    int64_t count = bench->argument ? bench->argument : MANY_SPAWNS;
    expect(run_fan_out(bench, count, spawn_one, NULL), count);
    return count;
}

TIMED_WORKLOAD(spawn_many_main) {
    static weft_task *tasks[MANY_SPAWNS];
    int64_t sum = 0;
    for (int i = 0; i < MANY_SPAWNS; i++)
        tasks[i] = weft_spawn_on(bench->runtime, WEFT_CO(constant, .value = 1));
    for (int i = 0; i < MANY_SPAWNS; i++) sum += weft_wait(weft_join(tasks[i]));
    expect(sum, MANY_SPAWNS);
    return MANY_SPAWNS;
}

struct chain_link {
    int64_t left;
    weft_sem *done;
};
WEFT_ASYNC(chain_link) {
    if (self->left == 0) WEFT_RETURN(weft_sem_release(self->done));
    int status = weft_detach(weft_spawn(WEFT_CO(chain_link, .left = self->left - 1, .done = self->done)));
    if (status < 0) expect(status, 0);
}
WEFT_END

struct chain {
    weft_sem *done;
};
WEFT_ASYNC(chain) {
    WEFT_TRY(WEFT_CALL(chain_link, .left = CHAIN_LENGTH, .done = self->done));
    WEFT_TRY(weft_sem_acquire(self->done));
}
WEFT_END

TIMED_WORKLOAD(chained_spawn) {
    weft_sem *done = must(weft_sem_new(0));
    expect(run_in_task(bench, WEFT_CO(chain, .done = done)), 0);
    expect(weft_sem_free(done), 0);
    return CHAIN_LENGTH;
}

struct yielder {
    int64_t yields;
};
WEFT_ASYNC(yielder) {
    for (; self->yields < YIELDS_EACH; self->yields++) WEFT_TRY(weft_yield());
    WEFT_RETURN(self->yields);
}
WEFT_END

static weft_task *spawn_yielder(void *unused) {
    (void)unused;
    return weft_spawn(WEFT_CO(yielder, .yields = 0));
}

TIMED_WORKLOAD(yield_many) {
    int64_t yields = (int64_t)YIELDERS * YIELDS_EACH;
    expect(run_fan_out(bench, YIELDERS, spawn_yielder, NULL), yields);
    return yields;
}

static atomic_long idlers_started, idlers_ended;

struct idler {
    weft_sem *gate;
};
WEFT_ASYNC(idler) {
    idlers_started++;
    WEFT_DO(weft_sem_acquire(self->gate));
    idlers_ended++;
}
WEFT_END

/* The tasks wait until the runtime's end cancels them, so their gate has to outlive this function. */
WORKLOAD(idle_tasks, "bytes") {
    static weft_sem *gate;
    gate = must(weft_sem_new(0));
    double before = memory_bytes(getpid(), "VmRSS:");
    for (int i = 0; i < IDLE_TASKS; i++)
        expect(weft_detach(weft_spawn_on(bench->runtime, WEFT_CO(idler, .gate = gate))), 0);
    while (idlers_started < IDLE_TASKS) usleep(1000);
    double after = memory_bytes(getpid(), "VmRSS:");
    expect(idlers_ended, 0);
    return (after - before) / IDLE_TASKS;
}
