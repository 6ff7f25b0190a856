#include "tests/support/support.h"

SUITE(channel);

static int64_t send_now(weft_chan *chan, int item) {
    return weft_attempt(weft_chan_send(chan, &item));
}

static int64_t receive_now(weft_chan *chan) {
    int item;
    int64_t result = weft_attempt(weft_chan_recv(chan, &item));
    return result < 0 ? result : item;
}

Test(channel, keeps_order_up_to_its_capacity_and_after_it_is_closed) {
    weft_chan *chan = weft_chan_new(sizeof(int), 2);
    cr_assert_eq(receive_now(chan), -EAGAIN);
    cr_assert(send_now(chan, 1) == 0 && send_now(chan, 2) == 0 && send_now(chan, 3) == -EAGAIN);
    cr_assert(receive_now(chan) == 1 && send_now(chan, 4) == 0);
    weft_chan_close(chan);
    cr_assert_eq(send_now(chan, 5), -EPIPE);
    cr_assert_eq(receive_now(chan), 2);
    cr_assert_eq(receive_now(chan), 4);
    cr_assert_eq(receive_now(chan), -EPIPE);
    cr_assert_eq(weft_chan_free(chan), 0);
}

Test(channel, waiting_senders_go_in_order_and_closing_wakes_the_rest) {
    static const int items[] = {10, 11, 12};
    for (size_t capacity = 0; capacity < 2; capacity++) {
        weft_runtime *rt = runtime_of(1);
        weft_chan *chan = weft_chan_new(sizeof(int), capacity);
        weft_task *senders[3];
        for (int i = 0; i < 3; i++) senders[i] = weft_spawn_on(rt, AWAITS(weft_chan_send(chan, &items[i])));
        until_waiting(rt, 3 - capacity);
        cr_assert_eq(weft_chan_free(chan), -EBUSY);
        cr_assert_eq(receive_now(chan), 10);
        weft_chan_close(chan);
        cr_assert_eq(receive_now(chan), capacity ? 11 : -EPIPE);
        for (size_t i = 0; i < 3; i++)
            cr_assert_eq(weft_wait(weft_join(senders[i])), i <= capacity ? 0 : -EPIPE);
        cr_assert_eq(weft_chan_free(chan), 0);
        weft_runtime_free(rt);
    }
}

Test(channel, an_unbounded_one_grows_and_shrinks_without_losing_order) {
    weft_chan *chan = weft_chan_new_unbounded(sizeof(int));
    uint64_t seed = 3;
    int sent = 0, received = 0;
    for (int step = 0; step < 80000; step++) {
        bool sends = random_under(&seed, 10) < (step / 20000 % 2 ? 1 : 8);
        if (sends && send_now(chan, sent++) != 0) cr_assert_fail("send %d", sent);
        if (!sends && receive_now(chan) != (received < sent ? received++ : -EAGAIN))
            cr_assert_fail("receive %d", received);
    }
    for (int i = 0; i < 100; i++) cr_assert_eq(send_now(chan, i), 0);
    cr_assert_eq(weft_chan_free(chan), 0);
}

static int64_t replies(void *chan) {
    return send_now(chan, 8);
}

Test(channel, a_oneshot_takes_one_item_and_may_be_freed_as_soon_as_that_is_received) {
    weft_runtime *rt = runtime_of(2);
    for (int i = 0; i < 2000; i++) {
        weft_chan *chan = weft_chan_new_oneshot(sizeof(int));
        weft_detach(weft_spawn_on(rt, WEFT_FN(replies, chan)));
        int item;
        bool is_right = weft_wait(weft_chan_recv(chan, &item)) == 0 && item == 8;
        if (i == 0) is_right &= send_now(chan, 1) == -EPIPE && receive_now(chan) == -EPIPE;
        if (!is_right || weft_chan_free(chan) != 0) cr_assert_fail("round %d", i);
    }
    cr_assert_eq(weft_runtime_free(rt), 0);
}

Test(channel, sizes_that_cannot_be_are_refused) {
    cr_assert(!weft_chan_new(0, 1) && errno == EINVAL);
    cr_assert(!weft_chan_new(8, SIZE_MAX) && errno == EOVERFLOW);
    cr_assert(!weft_chan_new(SIZE_MAX, 0) && errno == EOVERFLOW);
    cr_assert(!weft_broadcast_new(8, 0) && errno == EINVAL);
    cr_assert(!weft_broadcast_new(SIZE_MAX / 2, 4) && errno == EOVERFLOW);
    cr_assert(!weft_watch_new(4, NULL) && errno == EINVAL);
    cr_assert(send_now(NULL, 1) == -EINVAL && receive_now(NULL) == -EINVAL);
    cr_assert(weft_chan_free(NULL) == 0 && weft_broadcast_free(NULL) == 0 && weft_watch_free(NULL) == 0);
}

Test(channel, a_broadcast_reaches_every_reader_and_tells_a_slow_one_what_it_missed) {
    static uint64_t cursors[2];
    static int items[2];
    weft_runtime *rt = runtime_of(1);
    weft_broadcast *broadcast = weft_broadcast_new(sizeof(int), 3);
    weft_task *readers[2];
    for (int i = 0; i < 2; i++)
        readers[i] = weft_spawn_on(rt, AWAITS(weft_broadcast_recv(broadcast, &cursors[i], &items[i])));
    until_waiting(rt, 2);
    cr_assert_eq(weft_broadcast_free(broadcast), -EBUSY);
    for (int i = 100; i < 110; i++) cr_assert_eq(weft_broadcast_send(broadcast, &i), 0);
    for (int i = 0; i < 2; i++)
        cr_assert(weft_wait(weft_join(readers[i])) == 0 && items[i] == 100 && cursors[i] == 1);

    uint64_t fresh = weft_broadcast_cursor(broadcast), ahead = fresh + 1;
    cr_assert_eq(weft_attempt(weft_broadcast_recv(broadcast, &fresh, items)), -EAGAIN);
    cr_assert_eq(weft_attempt(weft_broadcast_recv(broadcast, &ahead, items)), -EINVAL);
    weft_broadcast_close(broadcast);
    cr_assert_eq(weft_broadcast_send(broadcast, items), -EPIPE);
    for (int i = 107; i < 110; i++)
        cr_assert(weft_wait(weft_broadcast_recv(broadcast, cursors, items)) == (i == 107 ? 6 : 0) &&
                  items[0] == i);
    cr_assert_eq(weft_wait(weft_broadcast_recv(broadcast, cursors, items)), -EPIPE);
    cr_assert_eq(weft_broadcast_free(broadcast), 0);
    weft_runtime_free(rt);
}

Test(channel, a_watch_gives_the_latest_value_once) {
    static int64_t seen;
    static int value;
    weft_runtime *rt = runtime_of(1);
    weft_watch *watch = weft_watch_new(sizeof(int), &(int){5});
    cr_assert(weft_attempt(weft_watch_changed(watch, &seen, &value)) == 0 && value == 5 && seen == 1);
    weft_task *watcher = weft_spawn_on(rt, AWAITS(weft_watch_changed(watch, &seen, &value)));
    until_waiting(rt, 1);
    for (int i = 6; i <= 8; i++) cr_assert_eq(weft_watch_set(watch, &i), 0);
    cr_assert(weft_wait(weft_join(watcher)) == 0 && value == 6);
    weft_watch_close(watch);
    cr_assert(weft_attempt(weft_watch_changed(watch, &seen, &value)) == 0 && value == 8);
    cr_assert_eq(weft_attempt(weft_watch_changed(watch, &seen, &value)), -EPIPE);
    cr_assert(weft_watch_get(watch, &value) == 4 && value == 8);
    cr_assert_eq(weft_watch_free(watch), 0);
    weft_runtime_free(rt);
}
