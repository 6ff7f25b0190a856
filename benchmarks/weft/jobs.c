/* What a job costs over its whole life: made, started with a delay, run once, and freed. */
#include "bench.h"

#include <stdatomic.h>

enum { JOBS = 10000 };
#define DELAY_NS WEFT_US(1)

struct batch {
    weft_job *jobs[JOBS];
    atomic_int runs;
    weft_sem *all_ran;
};

struct count_run {
    struct batch *batch;
};
WEFT_ASYNC(count_run) {
    if (++self->batch->runs == JOBS) expect(weft_sem_release(self->batch->all_ran), 0);
}
WEFT_END

struct run_batch {
    struct batch *batch;
};
WEFT_ASYNC(run_batch) {
    for (int i = 0; i < JOBS; i++) {
        weft_job_schedule schedule = {.delay = DELAY_NS};
        self->batch->jobs[i] = must(weft_job_new(NULL, NULL, WEFT_CO(count_run, .batch = self->batch)));
        expect(weft_job_start(self->batch->jobs[i], &schedule), 0);
    }
    WEFT_TRY(weft_sem_acquire(self->batch->all_ran));
    for (int i = 0; i < JOBS; i++) weft_job_free(self->batch->jobs[i]);
}
WEFT_END

TIMED_WORKLOAD(job) {
    static struct batch batch;
    batch.runs = 0;
    batch.all_ran = must(weft_sem_new(0));
    expect(run_in_task(bench, WEFT_CO(run_batch, .batch = &batch)), 0);
    expect(batch.runs, JOBS);
    expect(weft_sem_free(batch.all_ran), 0);
    return JOBS;
}
