#include "runtime/task/context.h"

_Thread_local struct context context;
