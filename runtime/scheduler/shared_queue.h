/* A pool's queue for one priority, which any thread may use: a list under a lock. */
#pragma once

#include "runtime/base/lock.h"
#include "runtime/task/task.h"

struct shared_queue {
    _Alignas(CACHE_LINE) struct lock lock;
    atomic_size_t length; /* written under the lock */
    struct list tasks;
};

static inline size_t shared_queue_length(const struct shared_queue *queue) {
    return atomic_load(&queue->length);
}

void shared_queue_push(struct shared_queue *queue, weft_task *const *tasks, size_t count);

/* Takes up to limit of the oldest. Returns how many. */
size_t shared_queue_take(struct shared_queue *queue, weft_task **tasks, size_t limit);

/* Each returns NULL if there is no such task. */
weft_task *shared_queue_pop(struct shared_queue *queue, bool newest);
weft_task *shared_queue_pop_nth(struct shared_queue *queue, size_t n);

/* Takes this very task out, and returns false if it is not there. It must be of this pool and priority. */
bool shared_queue_remove(struct shared_queue *queue, weft_task *task);
