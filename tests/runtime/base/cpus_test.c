#include "runtime/base/cpus.h"
#include "tests/support/scratch.h"

#include <limits.h>
#include <sched.h>

SCRATCH_SUITE(cpus);

#define V2_MOUNT "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNTS                                                       \
    "31 24 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n" \
    "32 24 0:28 / /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpuacct,cpu\n"

static FILE *open_made_up(const char *path, void *arg) {
    (void)arg;
    return fopen(path + 1, "re");
}

static unsigned limit_of(const char *groups, const char *mounts) {
    put_file("proc/self/cgroup", groups);
    put_file("proc/self/mountinfo", mounts);
    return cgroup_cpu_limit(open_made_up, NULL);
}

Test(cpus, a_parent_group_limits_its_children) {
    put_file("sys/fs/cgroup/pod/cpu.max", "200000 100000\n");
    put_file("sys/fs/cgroup/pod/box/cpu.max", "6400000 100000\n");
    put_file("sys/fs/cgroup/pod/box/job/cpu.max", "max 100000\n");
    put_file("sys/fs/cgroup/other/cpu.max", "100000 100000\n");
    cr_assert_eq(limit_of("0::/pod/box/job\n", V2_MOUNT), 2);
}

Test(cpus, version_1_is_read_from_the_cpu_controller_alone) {
    put_file("sys/fs/cgroup/cpu/pod/cpu.cfs_quota_us", "150000\n");
    put_file("sys/fs/cgroup/cpu/pod/cpu.cfs_period_us", "50000\n");
    put_file("sys/fs/cgroup/cpu/pod/box/cpu.cfs_quota_us", "-1\n");
    put_file("sys/fs/cgroup/cpu/pod/box/cpu.cfs_period_us", "100000\n");
    put_file("sys/fs/cgroup/cpuset/pod/cpu.cfs_quota_us", "1\n");
    put_file("sys/fs/cgroup/cpuset/pod/cpu.cfs_period_us", "1\n");
    cr_assert_eq(limit_of("5:cpuset:/other\n4:cpuacct,cpu:/pod/box\n0::/\n", V1_MOUNTS V2_MOUNT), 3);
}

Test(cpus, a_fraction_rounds_up) {
    put_file("sys/fs/cgroup/cpu.max", "250000 100000\n");
    cr_assert_eq(limit_of("0::/\n", V2_MOUNT), 3);
    put_file("sys/fs/cgroup/cpu.max", "1000 100000\n");
    cr_assert_eq(limit_of("0::/\n", V2_MOUNT), 1);
}

Test(cpus, a_container_sees_its_group_at_the_mount_point) {
    const char *mount = "9 8 0:2 /docker/a\\040b /my\\040groups ro - cgroup2 none rw\n";
    put_file("my groups/cpu.max", "400000 100000\n");
    put_file("cpu.max", "100000 100000\n");
    cr_assert_eq(limit_of("0::/docker/a b/job\n", mount), 4);
    cr_assert_eq(limit_of("0::/docker/a bc\n", mount), UINT_MAX);
}

Test(cpus, a_group_outside_the_namespace_takes_no_limit_from_it) {
    put_file("sys/fs/cgroup/cpu.max", "100000 100000\n");
    cr_assert_eq(limit_of("0::/../elsewhere\n", V2_MOUNT), UINT_MAX);
}

Test(cpus, what_is_missing_or_malformed_sets_no_limit) {
    cr_assert_eq(cgroup_cpu_limit(open_made_up, NULL), UINT_MAX);
    const char *quotas[] = {"", "max", "5", "5 0", "0 5", "-5 5", "five 5", "99999999999999999999999 1"};
    for (size_t i = 0; i < sizeof quotas / sizeof *quotas; i++) {
        put_file("sys/fs/cgroup/cpu.max", quotas[i]);
        cr_assert_eq(limit_of("0::/\n", V2_MOUNT), UINT_MAX, "%s", quotas[i]);
    }
    put_file("sys/fs/cgroup/cpu.max", "7 1");
    cr_assert_eq(limit_of("\n:\n0::\n0::/", "\n1 2\n1 2 3 / /sys/fs/cgroup -\n" V2_MOUNT), 7);
}

Test(cpus, the_quota_caps_the_affinity) {
    put_file("sys/fs/cgroup/cpu.max", "1 1\n");
    cr_assert_eq(limit_of("0::/\n", V2_MOUNT), 1);
    cr_assert_eq(cpus_usable_in(open_made_up, NULL), 1);
}

Test(cpus, the_affinity_caps_the_quota_and_the_default_workers) {
    put_file("sys/fs/cgroup/cpu.max", "64 1\n");
    cr_assert_eq(limit_of("0::/\n", V2_MOUNT), 64);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_assert_eq(cpus_usable_in(open_made_up, NULL), 1);

    weft_runtime *rt = runtime_of(0);
    weft_stats stats;
    cr_assert_eq(weft_runtime_stats(rt, &stats), 0);
    cr_assert_eq(stats.workers, 1);
    weft_runtime_free(rt);
}
