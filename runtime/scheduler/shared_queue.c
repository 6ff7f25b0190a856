#include "runtime/scheduler/shared_queue.h"

void shared_queue_push(struct shared_queue *queue, weft_task *const *tasks, size_t count) {
    lock_acquire(&queue->lock);
    for (size_t i = 0; i < count; i++) {
        list_append(&queue->tasks, &tasks[i]->link);
        task_set_place(tasks[i], IN_SHARED_QUEUE);
    }
    atomic_fetch_add(&queue->length, count);
    lock_release(&queue->lock);
}

static weft_task *unlink_task(struct shared_queue *queue, struct list *link) {
    if (link == &queue->tasks) return NULL;
    weft_task *task = container_of(link, weft_task, link);
    list_remove(link);
    task_set_place(task, ELSEWHERE);
    /* Release: pairs with the load in shared_queue_length, so that whoever sees the queue shorter also sees
     * the taker counted as busy. */
    atomic_store_explicit(&queue->length, shared_queue_length(queue) - 1, memory_order_release);
    return task;
}

size_t shared_queue_take(struct shared_queue *queue, weft_task **tasks, size_t limit) {
    if (!shared_queue_length(queue)) return 0;
    lock_acquire(&queue->lock);
    size_t count = min(limit, shared_queue_length(queue));
    for (size_t i = 0; i < count; i++) tasks[i] = unlink_task(queue, queue->tasks.next);
    lock_release(&queue->lock);
    return count;
}

weft_task *shared_queue_pop(struct shared_queue *queue, bool newest) {
    if (!shared_queue_length(queue)) return NULL;
    lock_acquire(&queue->lock);
    weft_task *task = unlink_task(queue, newest ? queue->tasks.prev : queue->tasks.next);
    lock_release(&queue->lock);
    return task;
}

weft_task *shared_queue_pop_nth(struct shared_queue *queue, size_t n) {
    lock_acquire(&queue->lock);
    struct list *link = queue->tasks.next;
    for (; n > 0 && link != &queue->tasks; n--) link = link->next;
    weft_task *task = unlink_task(queue, link);
    lock_release(&queue->lock);
    return task;
}

bool shared_queue_remove(struct shared_queue *queue, weft_task *task) {
    if (atomic_load(&task->place) != IN_SHARED_QUEUE) return false;
    lock_acquire(&queue->lock);
    bool found = atomic_load(&task->place) == IN_SHARED_QUEUE;
    if (found) unlink_task(queue, &task->link);
    lock_release(&queue->lock);
    return found;
}
