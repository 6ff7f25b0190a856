/* formats trace|metrics: writes that, after work by tasks and pools whose names are awkward. */
#include "tests/tools/tools.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>

static atomic_bool was_stolen;

static int64_t is_stolen(void *arg) {
    atomic_store(&was_stolen, true);
    return arg != NULL;
}

/* Polls, parks, does I/O, and holds its worker until the other has stolen from it. */
struct works {
    weft_stream *ends[2];
    char byte;
};
WEFT_ASYNC(works) {
    WEFT_TRY(weft_sleep(WEFT_MS(5)));
    WEFT_TRY(weft_timeout(WEFT_SEC(60), weft_write_all(self->ends[0], "x", 1)));
    WEFT_TRY(weft_read(self->ends[1], &self->byte, 1));
    WEFT_DO(weft_timeout(WEFT_MS(5), weft_read(self->ends[1], &self->byte, 1)));
    for (int i = 0; i < 2; i++) MUST(weft_detach(weft_spawn(WEFT_FN(is_stolen, NULL))) == 0);
    while (!atomic_load(&was_stolen)) sched_yield();
}
WEFT_FINALLY {
    weft_stream_close(self->ends[0]);
    weft_stream_close(self->ends[1]);
}
WEFT_END

/* A trace cuts it in the middle of a character. */
static const char *long_name(void) {
    static char name[201];
    for (char *end = name; end < name + sizeof name - 1;) end = stpcpy(end, "\xc3\xa9");
    return name;
}

int main(int argc, char **argv) {
    int ends[2];
    MUST(argc == 2 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    weft_runtime *rt = weft_runtime_new(&(weft_options){.workers = 1, .no_rescue = true});
    MUST(rt && weft_runtime_trace_start(rt, 0) == 0);
    weft_pool *pool = weft_pool_new(rt, &(weft_pool_options){.workers = 2, .name = AWKWARD_NAME});
    for (int i = 0; i < 2; i++) MUST(weft_pool_new(rt, &(weft_pool_options){.workers = 1}));

    weft_spawn_options options = {.pool = pool, .name = AWKWARD_NAME};
    weft_task *task = weft_spawn_with(
        rt, &options, WEFT_CO(works, .ends = {weft_stream_from_fd(ends[0]), weft_stream_from_fd(ends[1])}));
    MUST(weft_wait(weft_join(task)) == 0);

    /* A poll is recorded after its task has ended. With one worker to a pool, the next task follows that. */
    options = (weft_spawn_options){.name = long_name()};
    for (int i = 0; i < 2; i++)
        MUST(weft_wait(weft_join(weft_spawn_with(rt, &options, WEFT_FN(is_stolen, NULL)))) == 0);

    MUST((strcmp(argv[1], "trace") == 0 ? weft_runtime_trace_stop(rt, stdout)
                                        : weft_runtime_metrics(rt, stdout)) == 0);
    return weft_runtime_free(rt) < 0;
}
