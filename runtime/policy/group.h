/* Groups, as their two halves share them: group.c has the objects, ticket.c the tokens' protocol. */
#pragma once

#include "runtime/runtime.h"

/* weft_group.word: the free tokens, under this flag. While it is set, the word changes only under the
 * runtime's groups_lock; while it is clear, a task of this group alone takes and returns its token without
 * that. */
#define GROUP_HAS_QUEUE ((uint64_t)1 << 32)

struct weft_group {
    _Atomic uint64_t word;
    weft_runtime *runtime;
    unsigned tokens;
    char *name;
    atomic_uint users; /* stored calls that name it */
    struct attachment attachment;

    /* Under groups_lock. */
    struct list link;                           /* in its runtime */
    struct list queues[WEFT_PRIORITY_REALTIME]; /* claims: highest priority first, each oldest first */
    struct list changed;                        /* in the list of those to look at; NULL if not */
    bool is_reserving;                          /* has both a free token and a queue */
};
