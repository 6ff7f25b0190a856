/* Failures as text. OpenSSL keeps its own in a queue of the thread's, which a task may leave at any await. */
#pragma once

enum { REASON_SIZE = 256 };

/* Writes "subject: cause" for the oldest failure in the queue, and empties that. Returns the negative errno
 * behind the failure, or the fallback if it has none. */
int reason_take(char reason[REASON_SIZE], const char *subject, int fallback);
