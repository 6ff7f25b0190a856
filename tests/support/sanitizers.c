/* Criterion ignores the exit status of a test that has passed, and that status is all that a race or a leak
 * changes by default. With these options they fail the run. `make test-canary` checks that. */
#include <criterion/criterion.h>
#include <criterion/hooks.h>

__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "abort_on_error=1";
}

__attribute__((visibility("default"))) const char *__tsan_default_options(void) {
    return "halt_on_error=1:abort_on_error=1:atexit_sleep_ms=0";
}

/* The runner, which runs no test itself, leaks some of its timeouts when tests have different ones. */
static int is_runner;

ReportHook(POST_ALL)(struct criterion_global_stats *stats) {
    (void)stats;
    is_runner = 1;
}

__attribute__((visibility("default"))) int __lsan_is_turned_off(void) {
    return is_runner;
}
