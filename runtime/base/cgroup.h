/* The CPU limit that control groups put on this process. */
#pragma once

#include <stdio.h>

/* Opens one of the kernel's files for reading, or returns NULL. Tests bring trees of their own. */
typedef FILE *cgroup_opener(const char *path, void *arg);

/* The lowest quota of the process's groups and their visible parents, of version 1 or 2, in CPUs and rounded
 * up; UINT_MAX if there is none. What cannot be read or understood sets no limit. */
unsigned cgroup_cpu_limit(cgroup_opener *opener, void *arg);
