/* The lock and the LIFO slot on real threads: with the heavy fence, and where a sandbox has since refused it.
 */
#include "runtime/scheduler/slot.h"
#include "tests/support/sandbox.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <sys/syscall.h>

SUITE(fence);

enum { THREADS = 6, ROUNDS = 100000, ROUNDS_A_NAP = 2000 };

static struct lock lock;
static long sum;
static bool saw_sleepers;

/* A holder that naps sends the others to sleep. */
static void *adds(void *idle_count) {
    for (int i = 0; i < ROUNDS; i++) {
        lock_acquire(&lock);
        sum++;
        if (i % ROUNDS_A_NAP == 0) {
            pause_for(WEFT_US(200));
            saw_sleepers |= lock_sleepers > *(unsigned *)idle_count;
        }
        lock_release(&lock);
    }
    return NULL;
}

static void expect_lock_to_exclude_and_wake(void) {
    pthread_t threads[THREADS];
    unsigned idle_count = lock_sleepers;
    for (int i = 0; i < THREADS; i++) cr_assert_eq(pthread_create(&threads[i], NULL, adds, &idle_count), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    cr_assert(sum == (long)THREADS * ROUNDS && saw_sleepers && lock_sleepers == idle_count);
}

Test(fence, the_lock_excludes_and_wakes_every_sleeper) {
    cr_assert_eq(lock_sleepers, fence_prepare() ? 0 : 1);
    expect_lock_to_exclude_and_wake();
}

Test(fence, the_lock_does_so_without_the_heavy_fence) {
    refuse_call(SYS_membarrier, EPERM);
    expect_lock_to_exclude_and_wake();
}

enum { RESCUES = 300, TICKETS = 1024 };

static struct slot slot;
static char tickets[TICKETS]; /* their addresses stand for tasks */
static atomic_long outstanding[TICKETS], rescues;

static void note_taken(const weft_task *task) {
    if (task) outstanding[(const char *)task - tickets]--;
}

static void *rescues_tasks(void *unused) {
    while (rescues < RESCUES) {
        weft_task *task = slot_rescue(&slot);
        note_taken(task);
        rescues += task != NULL;
    }
    return unused;
}

static void expect_each_task_to_come_out_once(void) {
    pthread_t rescuers[2];
    for (int i = 0; i < 2; i++) cr_assert_eq(pthread_create(&rescuers[i], NULL, rescues_tasks, NULL), 0);
    for (size_t i = 0; rescues < RESCUES; i++) {
        outstanding[i % TICKETS]++;
        note_taken(slot_swap(&slot, (void *)&tickets[i % TICKETS]));
        if (i % 3 == 0) note_taken(slot_swap(&slot, NULL));
    }
    for (int i = 0; i < 2; i++) pthread_join(rescuers[i], NULL);
    note_taken(slot_swap(&slot, NULL));
    for (int i = 0; i < TICKETS; i++) cr_assert_eq(outstanding[i], 0);
}

Test(fence, the_slot_gives_each_task_to_its_worker_or_to_one_rescuer) {
    slot_init(&slot);
    expect_each_task_to_come_out_once();
}

Test(fence, the_slot_does_so_if_the_heavy_fence_is_refused_from_the_start) {
    refuse_call(SYS_membarrier, ENOSYS);
    slot_init(&slot);
    expect_each_task_to_come_out_once();
}

Test(fence, a_rescue_that_is_refused_the_fence_succeeds_at_the_next_try) {
    if (!fence_prepare()) cr_skip_test("there is no heavy fence to lose");
    slot_init(&slot);
    refuse_call(SYS_membarrier, EPERM);
    cr_assert_null(slot_swap(&slot, (void *)tickets));
    cr_assert_null(slot_rescue(&slot));
    cr_assert_eq((void *)slot_rescue(&slot), tickets);
    expect_each_task_to_come_out_once();
}
