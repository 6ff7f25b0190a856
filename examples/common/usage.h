/* What the examples' command lines have in common. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Prints the usage, and returns the exit status: success if --help asked for it, else that of a mistake. */
static inline int usage(int argc, char **argv, const char *text) {
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0) return fputs(text, stdout) < 0;
    }
    fputs(text, stderr);
    return 2;
}

/* Returns the decimal number in text, or -1 unless it is one from 0 to max. */
static inline long number_up_to(long max, const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    return end != text && !*end && number >= 0 && number <= max ? number : -1;
}
