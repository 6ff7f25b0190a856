/* Broadcasts, and watches: a watch is a broadcast that keeps one item, and whose readers do not mind what
 * they miss. A record's arg is its item, and its second_arg the cursor. */
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/sync/waitlist.h"

struct weft_broadcast {
    struct waitlist readers; /* all of which have caught up */
    size_t item_size, capacity;
    uint64_t sent;
    bool closed;
    char slots[];
};

weft_broadcast *weft_broadcast_new(size_t item_size, size_t capacity) {
    size_t size;
    if (item_size == 0 || capacity == 0) return fail_with(-EINVAL);
    if (__builtin_mul_overflow(item_size, capacity, &size) || size > PTRDIFF_MAX - sizeof(weft_broadcast))
        return fail_with(-EOVERFLOW);
    weft_broadcast *broadcast = waitlist_new(sizeof *broadcast + size);
    if (!broadcast) return NULL;
    broadcast->item_size = item_size;
    broadcast->capacity = capacity;
    return broadcast;
}

static char *slot_of(weft_broadcast *broadcast, uint64_t number) {
    return broadcast->slots + number % broadcast->capacity * broadcast->item_size;
}

/* The reader has not caught up. Returns how many items it has missed. */
static int64_t deliver(weft_broadcast *broadcast, uint64_t *cursor, void *item) {
    uint64_t behind = broadcast->sent - *cursor, missed = behind - min(behind, broadcast->capacity);
    memcpy(item, slot_of(broadcast, *cursor + missed), broadcast->item_size);
    *cursor += missed + 1;
    return (int64_t)missed;
}

int weft_broadcast_send(weft_broadcast *broadcast, const void *item) {
    if (!broadcast || !item) return -EINVAL;
    struct list claimed;
    list_init(&claimed);
    lock_acquire(&broadcast->readers.lock);
    bool closed = broadcast->closed;
    if (!closed) {
        memcpy(slot_of(broadcast, broadcast->sent++), item, broadcast->item_size);
        waiters_claim_all(&broadcast->readers.waiters, &claimed);
    }
    list_for_each(link, &claimed) {
        struct wait *reader = wait_of_link(link);
        memcpy(reader->arg.pointer, item, broadcast->item_size);
        *(uint64_t *)reader->second_arg.pointer = broadcast->sent;
    }
    lock_release(&broadcast->readers.lock);
    waiters_complete_all(&claimed, 0);
    return closed ? -EPIPE : 0;
}

uint64_t weft_broadcast_cursor(weft_broadcast *broadcast) {
    if (!broadcast) return 0;
    lock_acquire(&broadcast->readers.lock);
    uint64_t sent = broadcast->sent;
    lock_release(&broadcast->readers.lock);
    return sent;
}

static weft_step_ recv_start(struct wait *wait, weft_op *op) {
    weft_broadcast *broadcast = op->arg_[0].pointer;
    uint64_t *cursor = wait->second_arg.pointer = op->arg_[1].pointer;
    void *item = wait->arg.pointer = op->arg_[2].pointer;
    if (!broadcast || !cursor || !item) return step_ready(-EINVAL);
    struct waitlist *readers = &broadcast->readers;
    lock_acquire(&readers->lock);
    if (*cursor > broadcast->sent) return waitlist_leave(readers, -EINVAL);
    if (*cursor < broadcast->sent)
        return waitlist_leave(readers, wait->mode == WAIT_ARM ? 0 : deliver(broadcast, cursor, item));
    return broadcast->closed ? waitlist_leave(readers, -EPIPE)
                             : waitlist_enter(readers, &readers->waiters, wait);
}

static const op_kind recv_kind = {
    .name = "broadcast",
    .flags = OP_SELECTS,
    .pointers = OP_POINTER(1) | OP_POINTER(2),
    .start = recv_start,
    .cancel = waitlist_cancel,
    .hold = waitlist_hold,
};

weft_op weft_broadcast_recv(weft_broadcast *broadcast, uint64_t *cursor, void *item) {
    return (weft_op){&recv_kind, .arg_ = {{broadcast}, {cursor}, {item}}};
}

void weft_broadcast_close(weft_broadcast *broadcast) {
    if (!broadcast) return;
    lock_acquire(&broadcast->readers.lock);
    broadcast->closed = true;
    waitlist_release_all(&broadcast->readers, -EPIPE);
}

int weft_broadcast_free(weft_broadcast *broadcast) {
    return waitlist_free((struct waitlist *)broadcast);
}

weft_watch *weft_watch_new(size_t item_size, const void *initial) {
    weft_broadcast *broadcast = initial ? weft_broadcast_new(item_size, 1) : fail_with(-EINVAL);
    if (broadcast) weft_broadcast_send(broadcast, initial);
    return (weft_watch *)broadcast;
}

int weft_watch_set(weft_watch *watch, const void *item) {
    return weft_broadcast_send((weft_broadcast *)watch, item);
}

int64_t weft_watch_get(weft_watch *watch, void *item) {
    int64_t version = 0;
    int64_t result = weft_attempt(weft_watch_changed(watch, &version, item));
    return result < 0 ? result : version;
}

static weft_step_ changed_start(struct wait *wait, weft_op *op) {
    weft_step_ step = recv_start(wait, op);
    step.value = min(step.value, 0);
    return step;
}

static const op_kind changed_kind = {
    .name = "watch",
    .flags = OP_SELECTS,
    .pointers = OP_POINTER(1) | OP_POINTER(2),
    .start = changed_start,
    .cancel = waitlist_cancel,
    .hold = waitlist_hold,
};

weft_op weft_watch_changed(weft_watch *watch, int64_t *seen, void *item) {
    return (weft_op){&changed_kind, .arg_ = {{watch}, {seen}, {item}}};
}

void weft_watch_close(weft_watch *watch) {
    weft_broadcast_close((weft_broadcast *)watch);
}

int weft_watch_free(weft_watch *watch) {
    return waitlist_free((struct waitlist *)watch);
}
