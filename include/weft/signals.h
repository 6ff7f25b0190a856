/* Signals to await. They are caught whichever thread the kernel picks, so no thread need block them. */
#ifndef WEFT_SIGNALS_H
#define WEFT_SIGNALS_H

#include "base.h"

#include <signal.h>

/* A set of signals that are being caught. */
typedef struct weft_signals weft_signals;

/* Catches these signals from now on, in place of what they did before. Several sets may have one signal, and
 * each gets it. Returns the set, or NULL with errno set: EINVAL for no signal at all, for one that cannot be
 * caught, and for SIGSEGV, SIGBUS, SIGILL and SIGFPE. */
WEFT_API weft_signals *weft_signals_open(const int *numbers, size_t count);

/* Waits for a signal of the set, and gives its number. Each that has come since the set was opened is given
 * once, the lowest number first; the kernel may merge two of a kind that are pending at once. A cancelled
 * wait has taken none. It works in weft_select. */
WEFT_API WEFT_OP weft_op weft_signals_wait(weft_signals *signals);

/* Releases the handle. A signal that no other set has does again what it did before. Waits that have begun
 * end with -EBADF. */
WEFT_API void weft_signals_close(weft_signals *signals);

#endif
