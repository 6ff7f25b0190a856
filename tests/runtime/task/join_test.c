#include "tests/support/support.h"

SUITE(join);

Test(join, gives_the_result_of_a_plain_function) {
    cr_assert_eq(weft_run(RETURNS(42)), 42);
    cr_assert_eq(run_on(1, RETURNS(INT64_MIN)), INT64_MIN);
}

struct fib {
    int64_t n, right;
    weft_task *left;
};
WEFT_ASYNC(fib) {
    if (self->n < 2) WEFT_RETURN(self->n);
    self->left = weft_spawn(WEFT_CO(fib, .n = self->n - 1));
    WEFT_AWAIT(self->right, WEFT_CALL(fib, .n = self->n - 2));
    int64_t left;
    WEFT_AWAIT(left, weft_join(self->left));
    WEFT_RETURN(left + self->right);
}
WEFT_END

Test(join, recursion_by_awaiting_finishes_on_any_number_of_workers) {
    for (unsigned workers = 1; workers <= 8; workers *= 2)
        cr_assert_eq(run_on(workers, WEFT_CO(fib, .n = 22)), 17711);
}

static int64_t waiting_fib(void *arg) { // NOLINT(misc-no-recursion)
    int64_t n = *(int64_t *)arg, first = n - 1, second = n - 2;
    if (n < 2) return n;
    weft_task *left = weft_spawn(WEFT_FN(waiting_fib, &first));
    int64_t right = waiting_fib(&second);
    return weft_wait(weft_join(left)) + right;
}

static void check_waiting_fib(unsigned workers) {
    weft_runtime *rt = runtime_of(workers);
    cr_assert_eq(join_idly(weft_spawn_on(rt, WEFT_FN(waiting_fib, &(int64_t){30}))), 832040);
    weft_stats stats;
    cr_assert_eq(weft_runtime_stats(rt, &stats), 0);
    cr_assert_eq(stats.spawned, 1346269);
    cr_assert_eq(stats.stolen > 0, workers > 1);
    weft_runtime_free(rt);
}

Test(join, recursion_by_weft_wait_finishes_on_1_worker) {
    check_waiting_fib(1);
}

Test(join, recursion_by_weft_wait_finishes_on_2_workers_and_steals) {
    check_waiting_fib(2);
}

Test(join, recursion_by_weft_wait_finishes_on_100_workers_and_steals) {
    check_waiting_fib(100);
}

Test(join, recursion_by_weft_wait_finishes_when_main_helps) {
    weft_runtime *rt = runtime_of(2);
    cr_assert_eq(weft_block_on(rt, WEFT_FN(waiting_fib, &(int64_t){22})), 17711);
    cr_assert_eq(weft_block_on(rt, WEFT_CO(fib, .n = 22)), 17711);
    weft_runtime_free(rt);
}

static int64_t waits_for_sleeping_child(void *arg) {
    (void)arg;
    return weft_wait(weft_join(weft_spawn(AWAITS(weft_sleep(WEFT_MS(300)))))) + 1;
}

Test(join, ten_thousand_nested_waits_on_one_worker_do_not_overflow_the_stack) {
    enum { COUNT = 10000 };
    static weft_task *tasks[COUNT];
    weft_runtime *rt = runtime_of(1);
    for (int i = 0; i < COUNT; i++) tasks[i] = weft_spawn_on(rt, WEFT_FN(waits_for_sleeping_child, NULL));
    for (int i = 0; i < COUNT; i++) cr_assert_eq(weft_wait(weft_join(tasks[i])), 1);
    weft_runtime_free(rt);
}
