/* What others need to know about ops that wait for tasks. */
#pragma once

#include "runtime/scheduler/pool.h"

/* wait.object is the joined task. */
extern const op_kind join_kind;

/* Implemented by the groups, which let a task jump their queues while a token's holder waits for it. */
void groups_notice_join(const weft_task *joiner);

/* Call once a task has published that it waits for others. */
static inline void join_announce(const weft_task *joiner) {
    const weft_pool *pool = joiner->pool;
    if (unlikely(joiner->extra || (pool && atomic_load(&pool->alerts) & ALERT_TOKENS_RESERVED)))
        groups_notice_join(joiner);
}

/* For the other ops that wait for tasks, whose wait.object is a scope: its pool if that is a default pool
 * that admits guests, else NULL. */
weft_pool *scope_hospitable_pool(const void *scope);
