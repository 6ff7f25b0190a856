/* The longest that a task, a timer or a socket waits behind a task that holds its worker, by computing or by
 * sleeping. */
#include "bench.h"

#include <stdatomic.h>
#include <unistd.h>

enum { TRIALS = 24 };
enum stranded { TASK, TIMER, SOCKET };

/* Longer than the watch takes to notice, so that an event also comes to a worker that it already serves. */
#define LATEST_EVENT_NS WEFT_MS(12)

struct trial {
    enum stranded stranded;
    bool sleeps;
    int ends[2];
    weft_stream *stream;
    int64_t due_ns;
    _Atomic int64_t ran_ns;
};

struct victim {
    struct trial *trial;
    char byte;
};
WEFT_ASYNC(victim) {
    if (self->trial->stranded == TIMER) WEFT_TRY(weft_sleep_until(self->trial->due_ns));
    if (self->trial->stranded == SOCKET) WEFT_TRY(weft_read(self->trial->stream, &self->byte, 1));
    self->trial->ran_ns = weft_now();
}
WEFT_END

static void hold_worker(const struct trial *trial) {
    if (trial->sleeps) usleep(200);
}

/* An inline spawn arms the victim's timer or read on this very worker. */
static int64_t hog(void *arg) {
    struct trial *trial = arg;
    weft_spawn_options options = {.run_inline = trial->stranded != TASK};
    trial->due_ns += weft_now();
    weft_task *victim = must(weft_spawn_with(NULL, &options, WEFT_CO(victim, .trial = trial)));
    if (trial->stranded == SOCKET) {
        while (weft_now() < trial->due_ns) hold_worker(trial);
        trial->due_ns = weft_now();
        expect(write(trial->ends[1], "x", 1), 1);
    }
    while (!trial->ran_ns) hold_worker(trial);
    return weft_wait(weft_join(victim));
}

static double longest_wait_ns(const struct bench *bench, enum stranded stranded) {
    int64_t longest_ns = 0;
    for (int i = 0; i < TRIALS; i++) {
        struct trial trial = {stranded, .sleeps = i % 2,
                              .due_ns = stranded == TASK ? 0 : LATEST_EVENT_NS * i / TRIALS};
        expect(socketpair(AF_UNIX, SOCK_STREAM, 0, trial.ends), 0);
        trial.stream = must(weft_stream_from_fd(trial.ends[0]));
        usleep(250 * (unsigned)i); /* to meet the watch at any point of its round */
        expect(run_in_task(bench, WEFT_FN(hog, &trial)), 0);
        if (trial.ran_ns - trial.due_ns > longest_ns) longest_ns = trial.ran_ns - trial.due_ns;
        weft_stream_close(trial.stream);
        close(trial.ends[1]);
    }
    return (double)longest_ns;
}

WORKLOAD(stalled_task, "ns") {
    return longest_wait_ns(bench, TASK);
}

WORKLOAD(stalled_timer, "ns") {
    return longest_wait_ns(bench, TIMER);
}

WORKLOAD(stalled_socket, "ns") {
    return longest_wait_ns(bench, SOCKET);
}
