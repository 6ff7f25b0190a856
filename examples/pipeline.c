/* A bounded pipeline that stops cleanly on its first error:
 *
 *     produce -> numbers -> square (several) -> squares -> add_up
 *
 * A full channel holds back the stage before it. The end travels downstream as a close. An error cancels
 * every stage through the scope, whether that waits to send or to receive. */
#include "common/usage.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <weft.h>

static const char USAGE[] = "Usage: pipeline [COUNT [BAD]]\n"
                            "Adds up the squares of 1 to COUNT (default 100000) in three stages.\n"
                            "The middle stage fails on the number BAD, and that stops them all.\n";

enum { CAPACITY = 16, SQUARERS = 4, MAX_COUNT = 1000000 };

struct line {
    int64_t count, bad;
    weft_chan *numbers, *squares;
    atomic_int squarers_left;
    int64_t produced, sum;
};

struct produce {
    struct line *line;
    int64_t number;
};
WEFT_ASYNC(produce) {
    for (self->number = 1; self->number <= self->line->count; self->number++) {
        WEFT_TRY(weft_chan_send(self->line->numbers, &self->number));
        self->line->produced++;
    }
    weft_chan_close(self->line->numbers);
}
WEFT_END

struct square {
    struct line *line;
    int64_t number;
};
WEFT_ASYNC(square) {
    for (;;) {
        int64_t result;
        WEFT_AWAIT(result, weft_chan_recv(self->line->numbers, &self->number));
        if (result == -EPIPE) break;
        if (result < 0) WEFT_RETURN(result);
        if (self->number == self->line->bad) WEFT_RETURN(-EDOM);
        self->number *= self->number;
        WEFT_TRY(weft_chan_send(self->line->squares, &self->number));
    }
    if (atomic_fetch_sub(&self->line->squarers_left, 1) == 1) weft_chan_close(self->line->squares);
}
WEFT_END

struct add_up {
    struct line *line;
    int64_t square;
};
WEFT_ASYNC(add_up) {
    for (;;) {
        int64_t result;
        WEFT_AWAIT(result, weft_chan_recv(self->line->squares, &self->square));
        if (result < 0) WEFT_RETURN(result == -EPIPE ? 0 : result);
        self->line->sum += self->square;
    }
}
WEFT_END

struct run_line {
    struct line *line;
    weft_scope *stages;
};
WEFT_ASYNC(run_line) {
    struct line *line = self->line;
    if (!(line->numbers = weft_chan_new(sizeof(int64_t), CAPACITY)) ||
        !(line->squares = weft_chan_new(sizeof(int64_t), CAPACITY)) ||
        !(self->stages = weft_scope_new(NULL, &(weft_scope_options){.cancel_on_error = true})))
        WEFT_RETURN(-errno);

    int64_t started = weft_scope_spawn(self->stages, WEFT_CO(produce, .line = line));
    for (int i = 0; i < SQUARERS && started >= 0; i++)
        started = weft_scope_spawn(self->stages, WEFT_CO(square, .line = line));
    if (started >= 0) started = weft_scope_spawn(self->stages, WEFT_CO(add_up, .line = line));
    if (started < 0) WEFT_RETURN(started);

    WEFT_TRY(weft_scope_wait(self->stages, NULL, 0));
}
WEFT_FINALLY {
    WEFT_DO(weft_scope_free(self->stages));
    weft_chan_free(self->line->numbers);
    weft_chan_free(self->line->squares);
}
WEFT_END

int main(int argc, char **argv) {
    struct line line = {
        .count = argc > 1 ? number_up_to(MAX_COUNT, argv[1]) : 100000,
        .bad = argc > 2 ? number_up_to(MAX_COUNT, argv[2]) : 0,
        .squarers_left = SQUARERS,
    };
    if (argc > 3 || line.count < 0 || line.bad < 0) return usage(argc, argv, USAGE);

    int64_t result = weft_run(WEFT_CO(run_line, .line = &line));
    if (result < 0) {
        fprintf(stderr, "stopped after %" PRId64 " numbers: %s\n", line.produced, weft_strerror(result));
        return 1;
    }
    printf("the squares of %" PRId64 " numbers add up to %" PRId64 "\n", line.produced, line.sum);
    return 0;
}
