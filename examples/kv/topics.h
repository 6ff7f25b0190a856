/* Publishing and subscribing. A publisher never waits: it leaves a message in each subscriber's mailbox, and
 * cuts off a subscriber whose mailbox is full. */
#pragma once

#include "../common/bytes.h"

#include <weft.h>

/* One connection's part in it. Zeroed but for conn, it subscribes to nothing. */
struct subscriber {
    weft_stream *conn;
    weft_notify *has_mail; /* from the first subscription on */
    size_t subscription_count;
    struct subscription *subscriptions;
    struct bytes mailbox; /* under the topics' lock */
};

/* Returns 0, also if it had subscribed before; -ENOMEM; or -EMFILE if it has too many subscriptions. */
int topics_subscribe(struct subscriber *subscriber, struct slice name);

/* Returns the number of subscribers that got the message. */
int64_t topics_publish(struct slice name, struct slice message);

/* Moves the subscriber's mail to the end of its replies. */
void topics_collect(struct subscriber *subscriber, struct bytes *out);

/* Ends all its subscriptions. It must be called before its connection is closed. */
void topics_leave(struct subscriber *subscriber);
