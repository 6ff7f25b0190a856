#include "topics.h"

#include "resp.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

enum { MAX_MAILBOX = 2 * RESP_MAX_REQUEST, MAX_SUBSCRIPTIONS = 1024 };

struct topic {
    UT_hash_handle hh;
    struct subscription *subscriptions;
    char name[];
};

struct subscription {
    struct topic *topic;
    struct subscriber *subscriber;
    struct subscription *prev, *next; /* of the topic */
    struct subscription *next_of_subscriber;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct topic *topics;

static struct topic *find_topic(struct slice name) {
    struct topic *topic;
    HASH_FIND(hh, topics, name.data, name.size, topic);
    return topic;
}

static struct topic *add_topic(struct slice name) {
    struct topic *topic = calloc(1, sizeof *topic + name.size);
    if (!topic) return NULL;
    memcpy(topic->name, name.data, name.size);
    HASH_ADD_KEYPTR(hh, topics, topic->name, name.size, topic);
    if (topic->hh.tbl) return topic;
    free(topic);
    return NULL;
}

static int add_subscription(struct subscriber *subscriber, struct slice name) {
    struct topic *topic = find_topic(name);
    for (struct subscription *old = subscriber->subscriptions; old; old = old->next_of_subscriber) {
        if (old->topic == topic) return 0;
    }
    if (subscriber->subscription_count == MAX_SUBSCRIPTIONS) return -EMFILE;

    struct subscription *added = malloc(sizeof *added);
    if (added && !topic) topic = add_topic(name);
    if (!added || !topic) {
        free(added);
        return -ENOMEM;
    }
    *added = (struct subscription){topic, subscriber, .next_of_subscriber = subscriber->subscriptions};
    DL_APPEND(topic->subscriptions, added);
    subscriber->subscriptions = added;
    subscriber->subscription_count++;
    return 0;
}

int topics_subscribe(struct subscriber *subscriber, struct slice name) {
    if (!subscriber->has_mail && !(subscriber->has_mail = weft_notify_new())) return -ENOMEM;
    pthread_mutex_lock(&lock);
    int error = add_subscription(subscriber, name);
    pthread_mutex_unlock(&lock);
    return error;
}

static bool deliver(struct subscriber *subscriber, struct slice name, struct slice message) {
    struct bytes *mailbox = &subscriber->mailbox;
    if (mailbox->size > MAX_MAILBOX) mailbox->failed = true;
    resp_add_array(mailbox, 3);
    resp_add_string(mailbox, slice_of("message"));
    resp_add_string(mailbox, name);
    resp_add_string(mailbox, message);
    if (mailbox->failed)
        weft_stream_shutdown(subscriber->conn, SHUT_RDWR); /* ends the write that its task is stuck in */
    else
        weft_notify_one(subscriber->has_mail);
    return !mailbox->failed;
}

int64_t topics_publish(struct slice name, struct slice message) {
    int64_t count = 0;
    pthread_mutex_lock(&lock);
    struct topic *topic = find_topic(name);
    for (struct subscription *each = topic ? topic->subscriptions : NULL; each; each = each->next)
        count += deliver(each->subscriber, name, message);
    pthread_mutex_unlock(&lock);
    return count;
}

void topics_collect(struct subscriber *subscriber, struct bytes *out) {
    pthread_mutex_lock(&lock);
    struct bytes mail = subscriber->mailbox;
    subscriber->mailbox = (struct bytes){0};
    pthread_mutex_unlock(&lock);
    out->failed |= mail.failed;
    bytes_add(out, (struct slice){mail.data, mail.size});
    bytes_clear(&mail);
}

static void drop(struct subscription *subscription) {
    struct topic *topic = subscription->topic;
    DL_DELETE(topic->subscriptions, subscription);
    free(subscription);
    if (topic->subscriptions) return;
    assert(topics && (topic == topics) == !topic->hh.prev); /* for static analysis */
    HASH_DEL(topics, topic);
    free(topic);
}

void topics_leave(struct subscriber *subscriber) {
    if (!subscriber->has_mail) return;
    pthread_mutex_lock(&lock);
    for (struct subscription *each = subscriber->subscriptions, *next; each; each = next) {
        next = each->next_of_subscriber;
        drop(each);
    }
    pthread_mutex_unlock(&lock);
    bytes_clear(&subscriber->mailbox);
    weft_notify_free(subscriber->has_mail);
}
