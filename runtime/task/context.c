#include "runtime/task/context.h"

#include <stdlib.h>

_Thread_local struct context context;

void context_lost(void) {
    _Exit(EXIT_FAILURE);
}
