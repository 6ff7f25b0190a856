/* Channels and the mutex. */
#include "bench.h"

enum {
    ROUND_TRIPS = 100000,
    SENDERS = 4,
    ITEMS_EACH = 100000,
    MPSC_CAPACITY = 1024,
    LOCKERS = 8,
    INCREMENTS_EACH = 25000,
};

static weft_op receive(weft_chan *chan, int64_t *item, bool timed) {
    return timed ? weft_timeout(UNFIRED_NS, weft_chan_recv(chan, item)) : weft_chan_recv(chan, item);
}

/* Ends with -EPIPE once `ping` is closed. */
struct ponger {
    weft_chan *ping, *pong;
    bool timed;
    int64_t ball;
};
WEFT_ASYNC(ponger) {
    for (;;) {
        WEFT_TRY(receive(self->ping, &self->ball, self->timed));
        self->ball++;
        WEFT_TRY(weft_chan_send(self->pong, &self->ball));
    }
}
WEFT_END

struct pinger {
    weft_chan *ping, *pong;
    bool timed;
    weft_task *ponger;
    int64_t ball, trips;
};
WEFT_ASYNC(pinger) {
    self->ponger =
        must(weft_spawn(WEFT_CO(ponger, .ping = self->ping, .pong = self->pong, .timed = self->timed)));
    for (; self->trips < ROUND_TRIPS; self->trips++) {
        WEFT_TRY(weft_chan_send(self->ping, &self->ball));
        WEFT_TRY(receive(self->pong, &self->ball, self->timed));
    }
    WEFT_RETURN(self->ball);
}
WEFT_FINALLY {
    weft_chan_close(self->ping);
    int64_t result;
    WEFT_AWAIT(result, weft_join(self->ponger));
    expect(result, -EPIPE);
}
WEFT_END

static int64_t run_ping_pong(const struct bench *bench, bool timed) {
    weft_chan *ping = must(weft_chan_new(sizeof(int64_t), 1));
    weft_chan *pong = must(weft_chan_new(sizeof(int64_t), 1));
    expect(run_in_task(bench, WEFT_CO(pinger, .ping = ping, .pong = pong, .timed = timed)), ROUND_TRIPS);
    expect(weft_chan_free(ping), 0);
    expect(weft_chan_free(pong), 0);
    return ROUND_TRIPS;
}

TIMED_WORKLOAD(chan_ping_pong) {
    return run_ping_pong(bench, false);
}

TIMED_WORKLOAD(chan_ping_pong_timeout) {
    return run_ping_pong(bench, true);
}

struct sender {
    weft_chan *chan;
    int64_t item, sent;
};
WEFT_ASYNC(sender) {
    for (; self->sent < ITEMS_EACH; self->sent++) WEFT_TRY(weft_chan_send(self->chan, &self->item));
}
WEFT_END

struct receiver {
    weft_chan *chan;
    weft_task *senders[SENDERS];
    int64_t item, sum;
    int received, joined;
};
WEFT_ASYNC(receiver) {
    for (int i = 0; i < SENDERS; i++)
        self->senders[i] = must(weft_spawn(WEFT_CO(sender, .chan = self->chan, .item = 1)));
    for (; self->received < SENDERS * ITEMS_EACH; self->received++) {
        WEFT_TRY(weft_chan_recv(self->chan, &self->item));
        self->sum += self->item;
    }
    for (; self->joined < SENDERS; self->joined++) WEFT_TRY(weft_join(self->senders[self->joined]));
    WEFT_RETURN(self->sum);
}
WEFT_END

TIMED_WORKLOAD(chan_mpsc) {
    int64_t items = (int64_t)SENDERS * ITEMS_EACH;
    weft_chan *chan = must(weft_chan_new(sizeof(int64_t), MPSC_CAPACITY));
    expect(run_in_task(bench, WEFT_CO(receiver, .chan = chan)), items);
    expect(weft_chan_free(chan), 0);
    return items;
}

struct counter {
    weft_mutex *mutex;
    int64_t value;
};

struct locker {
    struct counter *counter;
    int64_t increments;
};
WEFT_ASYNC(locker) {
    for (; self->increments < INCREMENTS_EACH; self->increments++) {
        WEFT_TRY(weft_mutex_lock(self->counter->mutex));
        self->counter->value++;
        int status = weft_mutex_unlock(self->counter->mutex);
        if (status < 0) WEFT_RETURN(status);
    }
}
WEFT_END

static weft_task *spawn_locker(void *counter) {
    return weft_spawn(WEFT_CO(locker, .counter = counter));
}

TIMED_WORKLOAD(mutex) {
    struct counter counter = {.mutex = must(weft_mutex_new())};
    expect(run_fan_out(bench, LOCKERS, spawn_locker, &counter), 0);
    expect(counter.value, (int64_t)LOCKERS * INCREMENTS_EACH);
    expect(weft_mutex_free(counter.mutex), 0);
    return counter.value;
}
