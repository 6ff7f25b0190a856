#include "runtime/sources.h"
void jobs_stop_all(weft_runtime *rt) {
    (void)rt;
}
