/* A worker's turn at I/O and timers. The tasks that these wake queue up in order. */
#include "runtime/scheduler/schedule.h"
#include "runtime/task/interrupt.h"

/* One task is this worker's next; any more are for the others too. */
static void offer_surplus(struct worker *worker) {
    weft_pool *pool = worker->pool;
    if (worker_queued(worker) <= 1) return;
    if (!idle_wants_wake(&pool->idle)) return;
    if (poller_is_active(pool->poller)) {
        if (crowding_is_full(worker, atomic_load(&worker->tick_start_ns))) return;
        crowding_note_call(worker);
    }
    pool_wake_one(pool);
}

void worker_serve_news(struct worker *worker, const struct poller_news *news) {
    worker->serving = true;
    uring_poll(worker->uring);
    if (news && poller_deliver(worker->pool->poller, news)) worker->spins = false;
    interrupt_due(worker);
    worker->serving = false;
    offer_surplus(worker);
}

static OUT_OF_LINE void look_and_serve(struct worker *worker) {
    struct poller_news news;
    poller_look(worker->pool->poller, &news);
    worker_serve_news(worker, &news);
}

void worker_serve(struct worker *worker) {
    const weft_pool *pool = worker->pool;
    if (poller_is_active(pool->poller) && !idle_has_lookout(&pool->idle)) {
        look_and_serve(worker);
    } else {
        worker_serve_news(worker, NULL);
    }
}
