/* Runs the code that the macros generate, on a stand-in for the runtime, so that it is cheap to try under
 * every compiler and level. Here a sleep gives its duration at once, and a call runs to its end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft.h>

enum { SUSPENDED = WEFT_RETURNED_ + 1, FORCED = -99 };

static int failures;
static int last_line;

static void expect(int64_t got, int64_t wanted, int line) {
    if (got == wanted) return;
    (void)fprintf(stderr, "line %d: got %lld, wanted %lld\n", line, (long long)got, (long long)wanted);
    failures++;
}
#define EXPECT(got, wanted) expect(got, wanted, __LINE__)

static int64_t drive(weft_co co, bool forced) {
    const weft_function_ *function = co.async_;
    if (!function) return co.plain_(co.arg_);
    weft_frame_ *frame = malloc(sizeof *frame + function->align + function->size);
    if (!frame) abort();
    *frame = (weft_frame_){.function = function, .result = FORCED, .cleanup = forced};
    memcpy(weft_self_(frame, function->align), co.arg_, function->size);
    weft_step_ step = function->step(frame, 0);
    while (step.kind == SUSPENDED) step = function->step(frame, step.value);
    last_line = frame->line;
    free(frame);
    return step.value;
}
#define RUN(...) drive(WEFT_CO(__VA_ARGS__), false)

weft_op weft_sleep(int64_t duration) {
    return (weft_op){.arg_ = {{.number = duration}}};
}

weft_op weft_call_(const weft_function_ *async, int64_t (*plain)(void *), void *arg) {
    return weft_sleep(drive((weft_co){async, plain, arg}, false));
}

weft_step_ weft_await_(weft_op *op) {
    return (weft_step_){op->arg_[0].number, SUSPENDED};
}

struct ending {
    int64_t body, cleanup;
    bool replace;
    int *cleanups;
};
WEFT_ASYNC(ending) {
    WEFT_TRY(weft_sleep(self->body));
    if (self->body) WEFT_RETURN(self->body * 10);
}
WEFT_FINALLY {
    ++*self->cleanups;
    WEFT_TRY(weft_sleep(self->cleanup));
    if (self->replace) WEFT_RETURN(WEFT_RESULT + 1);
}
WEFT_END

static void cleanup_runs_once_however_the_body_ends(void) {
    int cleanups = 0;
    EXPECT(RUN(ending, .cleanups = &cleanups), 0);
    EXPECT(RUN(ending, .cleanups = &cleanups, .body = 4), 40);
    EXPECT(RUN(ending, .cleanups = &cleanups, .body = -4), -4);
    EXPECT(RUN(ending, .cleanups = &cleanups, .body = 4, .cleanup = 7), 40);
    EXPECT(RUN(ending, .cleanups = &cleanups, .body = 4, .cleanup = -7), -7);
    EXPECT(RUN(ending, .cleanups = &cleanups, .body = 4, .replace = true), 41);
    EXPECT(drive(WEFT_CO(ending, .cleanups = &cleanups, .body = 4), true), FORCED);
    EXPECT(cleanups, 7);
}

#define ADD_TWO(sum, a, b)                  \
    do {                                    \
        int64_t added;                      \
        WEFT_AWAIT(added, weft_sleep((a))); \
        (sum) += added;                     \
        WEFT_AWAIT(added, weft_sleep((b))); \
        (sum) += added;                     \
    } while (0)

struct jumps {
    int64_t i, sum;
};
WEFT_ASYNC(jumps) {
    for (;; self->i++) {
        switch (self->i) {
        case 0: ADD_TWO(self->sum, 1, 2); break;
        case 1: WEFT_DO(weft_sleep(-1)); continue;
        case 2: ADD_TWO(self->sum, 10, 20); __attribute__((fallthrough));
        case 3: ADD_TWO(self->sum, 100, 200); break;
        default: goto done;
        }
        self->sum += 1000;
    }
done:
    WEFT_RETURN(self->sum);
}
WEFT_END

/* The compiler moves the rare path to another section; its distance from the start must still be right. */
__attribute__((cold, noinline)) static void rare(int64_t *n) {
    *n = -*n;
}

struct cold {
    int64_t n;
};
WEFT_ASYNC(cold) {
    if (self->n < 0) {
        rare(&self->n);
        WEFT_AWAIT(self->n, weft_sleep(self->n + 1));
        rare(&self->n);
    }
    WEFT_RETURN(self->n);
}
WEFT_END

struct fibonacci {
    int64_t n, a, b;
};
WEFT_ASYNC(fibonacci) {
    if (self->n < 2) WEFT_RETURN(self->n);
    WEFT_AWAIT(self->a, WEFT_CALL(fibonacci, .n = self->n - 1));
    WEFT_AWAIT(self->b, WEFT_CALL(fibonacci, .n = self->n - 2, ));
    WEFT_RETURN(self->a + self->b);
}
WEFT_END

/* These two call each other, and share their names with functions of libc. */
struct puts {
    int64_t n;
};
struct free {
    int64_t n;
};
static WEFT_ASYNC_DECLARE(free);
WEFT_ASYNC_DECLARE(puts);

WEFT_ASYNC_DEFINE(puts) {
    if (self->n) WEFT_AWAIT(self->n, WEFT_CALL(free, .n = self->n - 1));
    WEFT_RETURN(self->n + 1);
}
WEFT_END

WEFT_ASYNC(free) {
    if (self->n) WEFT_AWAIT(self->n, WEFT_CALL(puts, .n = self->n - 1));
    WEFT_RETURN(self->n + 10);
}
WEFT_END

struct aligned {
    _Alignas(256) char byte;
};
WEFT_ASYNC(aligned) {
    volatile uintptr_t address = (uintptr_t)self; /* volatile: or the compiler would trust the type */
    WEFT_RETURN((int64_t)(address % 256) + self->byte);
}
WEFT_END

struct never_used {
    int unused;
};
WEFT_ASYNC(never_used) {
}
WEFT_END

static int64_t add_pair(void *arg) {
    const int64_t *pair = arg;
    return pair[0] + pair[1];
}

struct located {
    int unused;
};
WEFT_ASYNC(located) {
    WEFT_DO(weft_sleep(0));
    WEFT_RETURN(__LINE__ - 1);
}
WEFT_END

int main(void) {
    cleanup_runs_once_however_the_body_ends();
    EXPECT(RUN(jumps), 3633);
    EXPECT(drive(WEFT_CO(jumps), true), FORCED);
    EXPECT(RUN(cold, .n = -5), -6);
    EXPECT(RUN(fibonacci, .n = 10), 55);
    EXPECT(RUN(puts, .n = 4), 23);
    EXPECT(RUN(aligned, .byte = 3), 3);
    EXPECT(drive(WEFT_FN(add_pair, (int64_t[]){1, 2}), false), 3);
    int64_t line = RUN(located);
    EXPECT(last_line, line);
    return failures != 0;
}
