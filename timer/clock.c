/* The clock that deadlines are on: the system's, or on a simulation's thread that one's. */
#include "runtime/base/compiler.h"
#include "runtime/base/duration.h"
#include "runtime/scheduler/simulation.h"

int64_t weft_now(void) {
    return unlikely(context.simulation) ? context.simulation->now_ns : system_now();
}
