/* What the calling thread is doing for Weft. All zero on a thread that does nothing. */
#pragma once

#include <stdatomic.h>
#include <weft.h>

struct context {
    weft_task *task;       /* the one being polled */
    struct worker *worker; /* the one that this thread is; that task may be a guest from another pool */
    struct spares *spares; /* that worker's */
    uintptr_t stack_mark;  /* the async function's locals lie below this address */
    uint8_t spawns;
    bool helping; /* a join is in progress: take the newest work first */
    bool worked;  /* has polled a task, quiet ones aside, since it last rested */

    const weft_task *arming; /* is inside a custom op's arm, and so has its wait record in use */

    const weft_pool *entered; /* a default pool, whose runtime this thread holds by its gate for a spawn */

    bool settling; /* these three: interrupt.c */
    weft_task *first_unsettled, *last_unsettled;

    weft_runtime *runtime;           /* on a blocking thread or the watch's */
    atomic_bool *blocking_cancelled; /* while a blocking function runs */
    struct simulation *simulation;   /* on the thread of a simulated runtime */
    uint64_t random;
};

extern _Thread_local struct context context __attribute__((tls_model("initial-exec")));

/* A fork empties the child's context. If the function that forked then returns to the runtime, the child
 * would run its parent's tasks a second time, on rings that the two share. This ends it instead. */
_Noreturn void context_lost(void);
