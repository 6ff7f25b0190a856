#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

SUITE(iowait);

/* Of the whole machine. */
static long threads_in_iowait(void) {
    static const char key[] = "procs_blocked ";
    char line[256];
    long count = -1;
    FILE *stat = fopen("/proc/stat", "r");
    cr_assert_not_null(stat);
    while (fgets(line, sizeof line, stat))
        if (strncmp(line, key, sizeof key - 1) == 0) count = strtol(line + sizeof key - 1, NULL, 10);
    cr_assert(fclose(stat) == 0 && count >= 0);
    return count;
}

Test(iowait, workers_that_wait_for_io_are_not_counted) {
    enum { WORKERS = 40 };
    static weft_stream *conn;
    weft_runtime *rt = runtime_of(1);
    weft_listener *listener = weft_listen("127.0.0.1:0", NULL);
    for (int i = 0; i < WORKERS; i++) {
        weft_spawn_options options = {.pool = weft_pool_new(rt, &(weft_pool_options){.workers = 1})};
        cr_assert_eq(weft_detach(weft_spawn_with(rt, &options, AWAITS(weft_accept(listener, &conn)))), 0);
    }
    until_waiting(rt, WORKERS);
    pause_for(WEFT_MS(100));
    cr_assert_lt(threads_in_iowait(), WORKERS / 2);
    weft_runtime_free(rt);
    weft_listener_close(listener);
}
