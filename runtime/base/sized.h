/* Public structs that may grow. The caller's header tells how large the struct is in its version. */
#pragma once

#include <stddef.h>

/* Copies the caller's options (which may be NULL) to ours, and zeroes the fields that it does not know.
 * Returns 0, or -EINVAL if it set a field that this version does not know. */
int sized_read(void *ours, size_t our_size, const void *theirs, size_t their_size);

/* Copies a result to the caller's struct, and zeroes the fields that this version does not know. */
void sized_write(void *theirs, size_t their_size, const void *ours, size_t our_size);
