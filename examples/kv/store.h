/* The process's keys and values. Any thread may call these. Deadlines are times of weft_now. */
#pragma once

#include "../common/bytes.h"

#include <stdint.h>

enum { STORE_SHARDS = 64 };

void store_init(void);
void store_clear(void);

/* Adds the value, or a null, to the replies. */
void store_get(struct slice key, struct bytes *out);

/* Returns 0 or -ENOMEM. */
int store_set(struct slice key, struct slice value, int64_t deadline);

/* Adds 1 to the value, or to 0 if there is none. Returns 0, -ENOMEM, -EINVAL if it is no integer, or
 * -ERANGE. */
int store_increment(struct slice key, int64_t *sum);

/* Both return whether the key was there. */
bool store_delete(struct slice key);
bool store_expire(struct slice key, int64_t deadline);

/* Frees the expired keys of one shard, which nobody may ever ask for again. */
void store_sweep(size_t index);
