/* What the load generator and Weft's workloads both measure with. */
#ifndef BENCHMARKS_MEASURE_H
#define BENCHMARKS_MEASURE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

static inline int compare_samples(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sorts the samples, of which there is at least one. `percent` is below 100. */
static inline double percentile(double *samples, size_t count, size_t percent) {
    qsort(samples, count, sizeof *samples, compare_samples);
    return samples[count * percent / 100];
}

/* A memory figure of a process: "VmRSS:" is what is resident, "VmHWM:" its peak. -1 if unknown. */
static inline double memory_bytes(pid_t process, const char *field) {
    char line[256];
    (void)snprintf(line, sizeof line, "/proc/%d/status", (int)process);
    FILE *status = fopen(line, "r");
    if (!status) return -1;
    double bytes = -1;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0) bytes = strtod(line + strlen(field), NULL) * 1024;
    (void)fclose(status);
    return bytes;
}

#endif
