/* /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo tells which part of
 * a hierarchy can be seen where. */
#include "runtime/base/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum version { V1, V2, VERSIONS, NOT_FOR_CPUS = VERSIONS };

struct search {
    cgroup_opener *opener;
    void *arg;
    char *groups[VERSIONS]; /* the process's, or NULL */
    unsigned limit;
};

static void for_each_line(struct search *search, const char *path,
                          void (*visit)(struct search *, char *line)) {
    FILE *file = search->opener(path, search->arg);
    if (!file) return;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        visit(search, line);
    }
    free(line);
    (void)fclose(file);
}

/* Reads the first count numbers of a file. Returns false unless all are there and positive: "max" and -1
 * stand for no quota. */
static bool read_numbers(const struct search *search, const char *directory, const char *name,
                         long long *numbers, int count) {
    char path[PATH_MAX], text[64] = "", *at = text;
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path) return false;
    FILE *file = search->opener(path, search->arg);
    if (!file) return false;
    bool valid = fgets(text, sizeof text, file);
    (void)fclose(file);
    for (int i = 0; valid && i < count; i++) {
        numbers[i] = strtoll(at, &at, 10);
        valid = numbers[i] > 0;
    }
    return valid;
}

static void apply_quota(struct search *search, const char *directory, enum version version) {
    enum { QUOTA, PERIOD };
    long long numbers[2];
    bool is_limited = version == V2
                          ? read_numbers(search, directory, "cpu.max", numbers, 2)
                          : read_numbers(search, directory, "cpu.cfs_quota_us", &numbers[QUOTA], 1) &&
                                read_numbers(search, directory, "cpu.cfs_period_us", &numbers[PERIOD], 1);
    if (!is_limited) return;
    long long cpus = (numbers[QUOTA] - 1) / numbers[PERIOD] + 1;
    if (cpus < search->limit) search->limit = (unsigned)cpus;
}

/* Takes the list apart. */
static bool lists_cpu(char *controllers) {
    while (controllers) {
        if (strcmp(strsep(&controllers, ","), "cpu") == 0) return true;
    }
    return false;
}

/* "4:cpu,cpuacct:/group", or for version 2 "0::/group". A group outside the namespace begins with "/..". */
static void note_group(struct search *search, char *line) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line || *line != '/' || strcmp(line, "/..") == 0 || strncmp(line, "/../", 4) == 0) return;
    enum version version = !*controllers ? V2 : lists_cpu(controllers) ? V1 : NOT_FOR_CPUS;
    if (version != NOT_FOR_CPUS && !search->groups[version]) search->groups[version] = strdup(line);
}

/* mountinfo writes a space as \040. */
static char *unescape(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return text;
}

/* The part of the hierarchy from root down is seen at the mount point. Goes from the group up to there. */
static void climb(struct search *search, enum version version, const char *root, const char *mount_point) {
    const char *group = search->groups[version];
    size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (!group || strncmp(group, root, shared) != 0 || (group[shared] && group[shared] != '/')) return;
    char directory[PATH_MAX];
    if (snprintf(directory, sizeof directory, "%s%s", mount_point, group + shared) >= (int)sizeof directory)
        return;
    for (;;) {
        apply_quota(search, directory, version);
        char *slash = strrchr(directory + strlen(mount_point), '/');
        if (!slash) return;
        *slash = '\0';
    }
}

/* "37 36 0:33 ROOT MOUNT_POINT rw shared:9 - cgroup cgroup rw,cpu,cpuacct" */
static void note_mount(struct search *search, char *line) {
    for (int i = 0; i < 3; i++) strsep(&line, " ");
    char *root = strsep(&line, " "), *mount_point = strsep(&line, " ");
    while (line && strcmp(strsep(&line, " "), "-") != 0) continue;
    const char *type = strsep(&line, " ");
    strsep(&line, " ");
    if (!root || !mount_point || !type || !line) return;
    if (strcmp(type, "cgroup2") == 0) climb(search, V2, unescape(root), unescape(mount_point));
    if (strcmp(type, "cgroup") == 0 && lists_cpu(line))
        climb(search, V1, unescape(root), unescape(mount_point));
}

unsigned cgroup_cpu_limit(cgroup_opener *opener, void *arg) {
    struct search search = {opener, arg, .limit = UINT_MAX};
    for_each_line(&search, "/proc/self/cgroup", note_group);
    for_each_line(&search, "/proc/self/mountinfo", note_mount);
    free(search.groups[V1]);
    free(search.groups[V2]);
    return search.limit;
}
