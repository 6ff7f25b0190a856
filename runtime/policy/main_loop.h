/* The main pool, as a shutdown needs it. */
#pragma once

#include <stdatomic.h>
#include <weft.h>

/* Drives the main pool until the flag is set or the deadline. Returns false at once if there is none, or this
 * thread cannot drive it now; a driver signals progress when it leaves. */
bool main_loop_stand_in(weft_runtime *rt, const _Atomic uint32_t *stop, int64_t deadline_ns);

/* No task is left. Returns once no thread drives the main pool, and none can. */
void main_loop_end(weft_runtime *rt);
