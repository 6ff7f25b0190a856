#include "tests/support/trail.h"

SUITE(lock);

static int64_t unlocks(void *mutex) {
    return weft_mutex_unlock(mutex);
}

Test(lock, only_its_holder_unlocks_a_mutex) {
    weft_mutex *mutex = weft_mutex_new();
    cr_assert_eq(weft_mutex_unlock(mutex), -EPERM);
    cr_assert_eq(weft_wait(weft_mutex_lock(mutex)), 0);
    cr_assert_eq(weft_wait(weft_mutex_lock(mutex)), -EDEADLK);
    cr_assert_eq(weft_attempt(weft_mutex_lock(mutex)), -EAGAIN);
    cr_assert_eq(weft_run(WEFT_FN(unlocks, mutex)), -EPERM);
    cr_assert_eq(weft_mutex_free(mutex), -EBUSY);
    cr_assert_eq(weft_mutex_unlock(mutex), 0);
    cr_assert_eq(weft_mutex_free(mutex), 0);
    cr_assert_eq(weft_mutex_unlock(NULL), -EPERM);
}

struct takes_turn {
    weft_mutex *mutex;
    char letter; /* 0: for ever, holding it across a yield */
};
WEFT_ASYNC(takes_turn) {
    do {
        WEFT_TRY(weft_mutex_lock(self->mutex));
        if (self->letter) mark(self->letter);
        WEFT_TRY(weft_yield());
        weft_mutex_unlock(self->mutex);
    } while (!self->letter);
}
WEFT_FINALLY {
    weft_mutex_unlock(self->mutex);
}
WEFT_END

Test(lock, tasks_that_keep_retaking_a_mutex_starve_no_waiter) {
    weft_runtime *rt = runtime_of(1);
    weft_mutex *mutex = weft_mutex_new();
    for (int i = 0; i < 3; i++) weft_detach(weft_spawn_on(rt, WEFT_CO(takes_turn, mutex)));
    for (int i = 0; i < 20; i++) {
        cr_assert_eq(weft_block_on(rt, WEFT_CO(takes_turn, mutex, 'x')), 0);
        cr_assert(weft_wait(weft_mutex_lock(mutex)) == 0 && weft_mutex_unlock(mutex) == 0);
    }
    weft_runtime_free(rt);
    cr_assert_eq(weft_mutex_free(mutex), 0);
}

Test(lock, a_waiter_that_is_cancelled_before_or_after_its_wake_passes_the_mutex_on) {
    weft_runtime *rt = simulation_of(1);
    weft_mutex *mutex = weft_mutex_new();
    weft_task *tasks[4];
    weft_wait(weft_mutex_lock(mutex));
    for (int i = 0; i < 4; i++) {
        tasks[i] = weft_spawn_on(rt, WEFT_CO(takes_turn, mutex, (char)('a' + i)));
        weft_wait(weft_sleep(1));
    }
    weft_cancel(tasks[1]);
    weft_mutex_unlock(mutex);
    weft_cancel(tasks[0]);
    cr_assert_eq(weft_attempt(weft_mutex_lock(mutex)), 0);
    weft_wait(weft_sleep(1));
    weft_mutex_unlock(mutex);
    for (int i = 0; i < 4; i++) cr_assert_eq(weft_wait(weft_join(tasks[i])), i < 2 ? -ECANCELED : 0);
    cr_assert_str_eq(trail(), "cd");
    cr_assert_eq(weft_mutex_free(mutex), 0);
    weft_runtime_free(rt);
}

Test(lock, readers_queue_behind_a_writer_and_get_in_when_it_gives_up) {
    weft_runtime *rt = simulation_of(1);
    weft_rwlock *rwlock = weft_rwlock_new();
    cr_assert(weft_rwlock_unlock_read(rwlock) == -EPERM && weft_rwlock_unlock_write(rwlock) == -EPERM);
    cr_assert_eq(weft_attempt(weft_rwlock_read(rwlock)), 0);
    weft_task *writer = weft_spawn_on(rt, AWAITS(weft_timeout(WEFT_MS(5), weft_rwlock_write(rwlock))));
    weft_wait(weft_sleep(1));
    cr_assert_eq(weft_attempt(weft_rwlock_read(rwlock)), -EAGAIN);
    cr_assert_eq(weft_wait(weft_rwlock_read(rwlock)), 0);
    cr_assert_eq(weft_wait(weft_join(writer)), -ETIMEDOUT);
    cr_assert_eq(weft_rwlock_free(rwlock), -EBUSY);
    for (int i = 0; i < 2; i++) cr_assert_eq(weft_rwlock_unlock_read(rwlock), 0);
    cr_assert_eq(weft_wait(weft_rwlock_write(rwlock)), 0);
    cr_assert_eq(weft_wait(weft_rwlock_read(rwlock)), -EDEADLK);
    cr_assert(weft_rwlock_unlock_write(rwlock) == 0 && weft_rwlock_free(rwlock) == 0);
    weft_runtime_free(rt);
}

Test(lock, a_semaphore_does_not_overflow) {
    weft_sem *sem = weft_sem_new(SIZE_MAX);
    cr_assert_eq(weft_sem_release(sem), -EOVERFLOW);
    cr_assert(weft_attempt(weft_sem_acquire(sem)) == 0 && weft_sem_release(sem) == 0);
    cr_assert(weft_sem_free(sem) == 0 && weft_sem_release(NULL) == -EINVAL);
}

static void spawn_three(weft_runtime *rt, weft_task **tasks, weft_op op) {
    for (int i = 0; i < 3; i++) {
        tasks[i] = weft_spawn_on(rt, AWAITS(op));
        weft_wait(weft_sleep(1));
    }
}

Test(lock, a_notify_wakes_one_or_all_and_stores_at_most_one) {
    weft_runtime *rt = simulation_of(1);
    weft_notify *notify = weft_notify_new();
    weft_task *tasks[3];
    spawn_three(rt, tasks, weft_notify_wait(notify));
    cr_assert(weft_notify_one(notify) == 0 && weft_wait(weft_join(tasks[0])) == 0);
    cr_assert_eq(weft_notify_free(notify), -EBUSY);
    cr_assert_eq(weft_notify_all(notify), 0);
    for (int i = 1; i < 3; i++) cr_assert_eq(weft_wait(weft_join(tasks[i])), 0);
    cr_assert_eq(weft_attempt(weft_notify_wait(notify)), -EAGAIN);
    for (int i = 0; i < 2; i++) cr_assert_eq(weft_notify_one(notify), 0);
    for (int i = 0; i < 2; i++) cr_assert_eq(weft_attempt(weft_notify_wait(notify)), i ? -EAGAIN : 0);
    cr_assert_eq(weft_notify_free(notify), 0);
    weft_runtime_free(rt);
}

Test(lock, a_cancel_token_ends_every_wait_for_good) {
    weft_runtime *rt = simulation_of(1);
    weft_cancel_token *token = weft_cancel_token_new();
    weft_task *tasks[3];
    spawn_three(rt, tasks, weft_cancel_token_wait(token));
    cr_assert_eq(weft_cancel_token_free(token), -EBUSY);
    weft_cancel_token_cancel(token);
    for (int i = 0; i < 3; i++)
        cr_assert(weft_wait(weft_join(tasks[i])) == 0 && weft_attempt(weft_cancel_token_wait(token)) == 0);
    cr_assert_eq(weft_cancel_token_free(token), 0);
    weft_runtime_free(rt);
}

Test(lock, a_barrier_does_not_count_a_cancelled_party_and_has_one_leader) {
    weft_runtime *rt = simulation_of(1);
    weft_barrier *barrier = weft_barrier_new(4);
    weft_task *tasks[3];
    spawn_three(rt, tasks, weft_barrier_wait(barrier));
    weft_cancel(tasks[0]);
    cr_assert_eq(weft_wait(weft_timeout(5, weft_barrier_wait(barrier))), -ETIMEDOUT);
    cr_assert_eq(weft_wait(weft_join(tasks[0])), -ECANCELED);
    tasks[0] = weft_spawn_on(rt, AWAITS(weft_barrier_wait(barrier)));
    weft_wait(weft_sleep(1));
    cr_assert_eq(weft_wait(weft_barrier_wait(barrier)), 1);
    for (int i = 0; i < 3; i++) cr_assert_eq(weft_wait(weft_join(tasks[i])), 0);
    cr_assert_eq(weft_barrier_free(barrier), 0);
    cr_assert(!weft_barrier_new(0) && errno == EINVAL);
    weft_runtime_free(rt);
}

struct initialises {
    weft_once *once;
    char letter;
};
WEFT_ASYNC(initialises) {
    int64_t is_mine;
    WEFT_AWAIT(is_mine, weft_once_begin(self->once));
    if (is_mine != 1) WEFT_RETURN(is_mine);
    mark(self->letter);
    WEFT_TRY(weft_sleep(WEFT_MS(1)));
    weft_once_end(self->once, true);
}
WEFT_FINALLY {
    weft_once_end(self->once, false);
}
WEFT_END

Test(lock, a_once_that_fails_goes_to_the_next_in_line_and_then_is_done) {
    weft_runtime *rt = simulation_of(1);
    weft_once *once = weft_once_new();
    weft_task *tasks[4];
    for (int i = 0; i < 4; i++) {
        tasks[i] = weft_spawn_on(rt, WEFT_CO(initialises, once, (char)('a' + i)));
        weft_wait(weft_sleep(1));
    }
    cr_assert(weft_once_free(once) == -EBUSY && weft_once_end(once, true) == -EPERM);
    weft_cancel(tasks[0]);
    for (int i = 0; i < 4; i++) cr_assert_eq(weft_wait(weft_join(tasks[i])), i ? 0 : -ECANCELED);
    cr_assert_str_eq(trail(), "ab");
    cr_assert(weft_attempt(weft_once_begin(once)) == 0 && weft_once_free(once) == 0);
    weft_runtime_free(rt);
}
