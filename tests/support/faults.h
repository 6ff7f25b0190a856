/* Makes one allocation, thread creation, ring set-up or submit of the library fail, and counts its live
 * allocations.
 */
#pragma once

#include <stdbool.h>

/* The nth from now fails, counting from 0; with a negative n, none. */
void fail_nth(long n);

/* Whether that one has been reached. */
bool fault_was_injected(void);

/* For each wrapper: counts one call, and returns whether it is to fail. */
bool fault_is_due(void);

long live_allocations(void);
