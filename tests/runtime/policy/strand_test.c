#include "tests/support/trail.h"

#include <pthread.h>

SUITE(strand);

enum { THREADS = 8, SUBMITS = 3000, LIMIT = 4 };

static weft_strand *strand;
static int inside, next_of[THREADS], faults; /* plain, so that TSan sees any overlap */
static _Thread_local int run_here;

struct step {
    int thread, number;
};
WEFT_ASYNC(step) {
    run_here++;
    faults += inside++ != 0 || next_of[self->thread]++ != self->number;
    if (self->number % 500 == 0) WEFT_TRY(weft_yield());
    inside--;
}
WEFT_END

static void *submits(void *most_run) {
    static atomic_int numbered;
    int thread = numbered++;
    for (int i = 0; i < SUBMITS; i++) {
        run_here = 0;
        weft_detach(weft_strand_submit(strand, WEFT_CO(step, thread, i)));
        if (run_here > *(int *)most_run) *(int *)most_run = run_here;
    }
    return NULL;
}

Test(strand, eight_submitters_never_overlap_keep_their_order_and_run_no_more_than_the_limit) {
    weft_runtime *rt = runtime_of(2);
    strand = weft_strand_new(rt, &(weft_strand_options){.inline_limit = LIMIT});
    pthread_t threads[THREADS];
    int most_run[THREADS] = {0};
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, submits, &most_run[i]), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    cr_assert_eq(join_idly(weft_strand_submit(strand, RETURNS(6))), 6);
    for (int i = 0; i < THREADS; i++) cr_assert(next_of[i] == SUBMITS && most_run[i] <= LIMIT);
    cr_assert_eq(faults, 0);
    weft_strand_info stats;
    cr_assert(weft_strand_stats(strand, &stats) == 0 && stats.total == THREADS * SUBMITS + 1 &&
              stats.outstanding == 0);
    cr_assert_eq(weft_strand_free(strand), 0);
    weft_runtime_free(rt);
}

static int64_t counts_here(void *letter) {
    run_here++;
    return marks(letter);
}

static int64_t submits_from_inside(void *unused) {
    (void)unused;
    weft_detach(weft_strand_submit_with(strand, &(weft_spawn_options){.priority = WEFT_PRIORITY_LOW},
                                        WEFT_FN(counts_here, (void *)'e')));
    weft_detach(weft_strand_submit(strand, WEFT_FN(counts_here, (void *)'c')));
    weft_detach(weft_strand_submit(strand, WEFT_FN(counts_here, (void *)'d')));
    weft_detach(weft_strand_submit_with(strand, &(weft_spawn_options){.priority = WEFT_PRIORITY_HIGH},
                                        WEFT_FN(counts_here, (void *)'b')));
    mark('a');
    return weft_strand_free(strand);
}

Test(strand, a_submit_from_inside_waits_its_turn_and_the_rest_goes_to_a_worker) {
    weft_runtime *rt = runtime_of(2);
    strand = weft_strand_new(rt, &(weft_strand_options){.inline_limit = 3});
    cr_assert_eq(join_idly(weft_strand_submit(strand, WEFT_FN(submits_from_inside, NULL))), -EBUSY);
    cr_assert_eq(weft_runtime_shutdown(rt, WEFT_SHUTDOWN_NORMAL, WEFT_FOREVER), 0);
    cr_assert_str_eq(trail(), "abcde");
    cr_assert_eq(run_here, 2);
    weft_strand_info stats;
    weft_strand_stats(strand, &stats);
    cr_assert(stats.peak == 5 && stats.total == 5 && stats.handoffs == 1);
    cr_assert(!weft_strand_submit(strand, RETURNS(0)) && errno == ESHUTDOWN);
    weft_runtime_free(rt);
}

Test(strand, a_submitter_never_runs_the_tasks_of_a_one_worker_pool) {
    weft_runtime *rt = runtime_of(1);
    strand = weft_strand_new(rt, NULL);
    cr_assert_eq(weft_wait(weft_join(weft_strand_submit(strand, WEFT_FN(counts_here, (void *)'a')))), 0);
    cr_assert_eq(run_here, 0);
    weft_runtime_free(rt);
}
