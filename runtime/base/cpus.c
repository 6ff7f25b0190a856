#include "runtime/base/cpus.h"

#include "runtime/base/compiler.h"

#include <sched.h>

/* The kernel refuses a set that is smaller than its own, and can be built for this many. */
enum { MOST_CPUS = 8192 };

unsigned cpus_usable_in(cgroup_opener *opener, void *arg) {
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof cpus, cpus) < 0) return 1;
    unsigned allowed = (unsigned)CPU_COUNT_S(sizeof cpus, cpus), limit = cgroup_cpu_limit(opener, arg);
    return min(allowed, limit);
}

static FILE *open_real(const char *path, void *arg) {
    (void)arg;
    return fopen(path, "re");
}

unsigned cpus_usable(void) {
    return cpus_usable_in(open_real, NULL);
}
