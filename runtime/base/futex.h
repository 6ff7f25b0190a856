/* Sleeping on a word. Neither function changes errno. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Sleeps while *word is expected, at most until deadline_ns on the system's monotonic clock. It may return
 * for no reason. */
void futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline_ns);

/* Never reads or writes the word, which may therefore be gone: at worst a stranger wakes for no reason. */
void futex_wake(_Atomic uint32_t *word, int count);
