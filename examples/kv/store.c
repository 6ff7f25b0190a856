/* Each shard is a hash table under a lock of its own, so workers seldom meet. No lock is held across an
 * await, so a thread's mutex will do. */
#include "store.h"

#include "resp.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <weft.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct entry {
    UT_hash_handle hh;
    int64_t deadline;
    char *value;
    size_t value_size;
    char key[];
};

static struct shard {
    _Alignas(64) pthread_mutex_t lock;
    struct entry *entries;
    bool has_deadlines; /* if not, a sweep has nothing to look for */
} shards[STORE_SHARDS];

/* Where a key is, or would be. Its shard is locked. */
struct place {
    struct shard *shard;
    struct entry *entry;
    struct slice key;
    unsigned hash;
};

static void drop(struct shard *shard, struct entry *entry) {
    assert(shard->entries && (entry == shard->entries) == !entry->hh.prev); /* for static analysis */
    HASH_DEL(shard->entries, entry);
    free(entry->value);
    free(entry);
}

static struct place enter(struct slice key) {
    struct place place = {.key = key};
    HASH_VALUE(key.data, key.size, place.hash);
    place.shard = &shards[(place.hash >> 24) % STORE_SHARDS]; /* the low bits choose the bucket */
    pthread_mutex_lock(&place.shard->lock);
    HASH_FIND_BYHASHVALUE(hh, place.shard->entries, key.data, key.size, place.hash, place.entry);
    if (place.entry && place.entry->deadline != WEFT_FOREVER && place.entry->deadline <= weft_now()) {
        drop(place.shard, place.entry);
        place.entry = NULL;
    }
    return place;
}

static void leave(const struct place *place) {
    pthread_mutex_unlock(&place->shard->lock);
}

static struct entry *add_entry(const struct place *place) {
    struct entry *entry = calloc(1, sizeof *entry + place->key.size);
    if (!entry) return NULL;
    entry->deadline = WEFT_FOREVER;
    memcpy(entry->key, place->key.data, place->key.size);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, place->shard->entries, entry->key, place->key.size, place->hash, entry);
    if (entry->hh.tbl) return entry;
    free(entry);
    return NULL;
}

static int set_value(struct place *place, struct slice value) {
    char *copy = malloc(value.size + 1);
    if (copy && !place->entry) place->entry = add_entry(place);
    if (!copy || !place->entry) {
        free(copy);
        return -ENOMEM;
    }
    free(place->entry->value);
    place->entry->value = memcpy(copy, value.data, value.size);
    place->entry->value_size = value.size;
    return 0;
}

static void set_deadline(const struct place *place, int64_t deadline) {
    place->entry->deadline = deadline;
    place->shard->has_deadlines |= deadline != WEFT_FOREVER;
}

static struct slice value_of(const struct entry *entry) {
    return (struct slice){entry->value, entry->value_size};
}

void store_get(struct slice key, struct bytes *out) {
    struct place place = enter(key);
    if (place.entry)
        resp_add_string(out, value_of(place.entry));
    else
        resp_add_null(out);
    leave(&place);
}

int store_set(struct slice key, struct slice value, int64_t deadline) {
    struct place place = enter(key);
    int error = set_value(&place, value);
    if (!error) set_deadline(&place, deadline);
    leave(&place);
    return error;
}

int store_increment(struct slice key, int64_t *sum) {
    struct place place = enter(key);
    char buffer[RESP_INTEGER_SIZE];
    *sum = 0;
    int error = place.entry && !resp_to_integer(value_of(place.entry), sum) ? -EINVAL : 0;
    if (!error) error = *sum == INT64_MAX ? -ERANGE : set_value(&place, resp_from_integer(++*sum, buffer));
    leave(&place);
    return error;
}

bool store_delete(struct slice key) {
    struct place place = enter(key);
    bool was_there = place.entry;
    if (was_there) drop(place.shard, place.entry);
    leave(&place);
    return was_there;
}

bool store_expire(struct slice key, int64_t deadline) {
    struct place place = enter(key);
    if (place.entry) set_deadline(&place, deadline);
    leave(&place);
    return place.entry;
}

static void drop_expired(struct shard *shard, int64_t now) {
    shard->has_deadlines = false;
    for (struct entry *entry = shard->entries, *next; entry; entry = next) {
        next = entry->hh.next;
        if (entry->deadline <= now)
            drop(shard, entry);
        else
            shard->has_deadlines |= entry->deadline != WEFT_FOREVER;
    }
}

void store_sweep(size_t index) {
    struct shard *shard = &shards[index];
    pthread_mutex_lock(&shard->lock);
    if (shard->has_deadlines) drop_expired(shard, weft_now());
    pthread_mutex_unlock(&shard->lock);
}

void store_init(void) {
    for (size_t i = 0; i < STORE_SHARDS; i++) pthread_mutex_init(&shards[i].lock, NULL);
}

void store_clear(void) {
    for (size_t i = 0; i < STORE_SHARDS; i++) drop_expired(&shards[i], WEFT_FOREVER);
}
