/* Channels. Items are copied in and out. All of this works between runtimes, from plain threads through
 * weft_wait, in weft_select, and without waiting through weft_attempt. An op that gives an error has moved no
 * item.
 *
 * Each _new returns NULL with errno set: EINVAL for an item size of 0, EOVERFLOW for a size that cannot be,
 * or ENOMEM. Each _free returns 0, or -EBUSY while an op waits. */
#ifndef WEFT_CHANNEL_H
#define WEFT_CHANNEL_H

#include "base.h"

/* A queue with any number of senders and receivers, each of which are served in the order that they came. */
typedef struct weft_chan weft_chan;

/* Makes a channel that holds up to capacity items. With 0 it is a rendezvous: a send waits for a receiver. */
WEFT_API weft_chan *weft_chan_new(size_t item_size, size_t capacity);

/* Makes a channel whose sends never wait. They give -ENOMEM if it cannot grow. */
WEFT_API weft_chan *weft_chan_new_unbounded(size_t item_size);

/* Makes a channel that takes one item, without waiting, and then closes itself. */
WEFT_API weft_chan *weft_chan_new_oneshot(size_t item_size);

/* Waits for room, and gives 0; or -EPIPE once the channel is closed. */
WEFT_API WEFT_OP weft_op weft_chan_send(weft_chan *chan, const void *item);

/* Waits for an item, and gives 0; or -EPIPE once the channel is closed and drained. */
WEFT_API WEFT_OP weft_op weft_chan_recv(weft_chan *chan, void *item);

/* Ends every op that waits with -EPIPE. What was sent can still be received. */
WEFT_API void weft_chan_close(weft_chan *chan);

/* Frees the channel, and drops any items in it. */
WEFT_API int weft_chan_free(weft_chan *chan);

/* A channel on which each reader gets every item, unless it lags by more than the capacity. A reader is no
 * more than a cursor: the number of the item that it wants next. Sends never wait; they overwrite the oldest
 * item. */
typedef struct weft_broadcast weft_broadcast;

/* Makes a broadcast that keeps the latest capacity items; at least one. */
WEFT_API weft_broadcast *weft_broadcast_new(size_t item_size, size_t capacity);

/* Returns 0, or -EPIPE once it is closed. */
WEFT_API int weft_broadcast_send(weft_broadcast *broadcast, const void *item);

/* Returns the cursor of a reader that wants what is sent from now on. A cursor of 0 wants everything. */
WEFT_API uint64_t weft_broadcast_cursor(weft_broadcast *broadcast);

/* Waits for the item at the cursor, or takes the oldest one still kept, and moves the cursor past it. Gives
 * the number of items that the reader has missed just before this one, or -EPIPE once it is closed and the
 * reader has caught up. */
WEFT_API WEFT_OP weft_op weft_broadcast_recv(weft_broadcast *broadcast, uint64_t *cursor, void *item);

/* Ends every op that waits with -EPIPE. What is kept can still be received. */
WEFT_API void weft_broadcast_close(weft_broadcast *broadcast);

/* Frees the broadcast. */
WEFT_API int weft_broadcast_free(weft_broadcast *broadcast);

/* One value, whose changes can be waited for. Its versions count from 1. */
typedef struct weft_watch weft_watch;

/* Makes a watch that holds a copy of the initial value. */
WEFT_API weft_watch *weft_watch_new(size_t item_size, const void *initial);

/* Replaces the value. Returns 0, or -EPIPE once the watch is closed. */
WEFT_API int weft_watch_set(weft_watch *watch, const void *item);

/* Copies the value. Returns its version, or -EINVAL. */
WEFT_API int64_t weft_watch_get(weft_watch *watch, void *item);

/* Waits until the value is newer than *seen (0: has seen none), copies it, updates *seen and gives 0. Gives
 * -EPIPE once the watch is closed and its last value has been seen. */
WEFT_API WEFT_OP weft_op weft_watch_changed(weft_watch *watch, int64_t *seen, void *item);

/* Ends every op that waits with -EPIPE. The value stays. */
WEFT_API void weft_watch_close(weft_watch *watch);

/* Frees the watch. */
WEFT_API int weft_watch_free(weft_watch *watch);

#endif
