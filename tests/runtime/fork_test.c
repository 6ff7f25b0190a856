/* A forked child is refused by the old runtime, and can do its parent no harm through it. */
#include "runtime/base/compiler.h"
#include "tests/support/support.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

SUITE(fork);

/* The child cannot reach Criterion, so it reports by its exit status. */
#define CHECK(condition) \
    ((condition) ? (void)0 : (dprintf(STDERR_FILENO, "child: %s\n", #condition), _exit(2)))

static int status_of(pid_t child) {
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : WEFT_KILLED_BY(WTERMSIG(status));
}

/* Returns its status. A child that hangs dies of SIGALRM. */
static int in_child(void (*act)(void)) {
    pid_t child = fork();
    if (child != 0) return status_of(child);
    alarm(20);
    act();
    _exit(0);
}

/* A runtime with one of everything, and tasks that wait for a socket, a channel, a timer and a signal. */
static struct {
    weft_runtime *rt;
    weft_pool *pool;
    weft_group *group;
    weft_strand *strand;
    weft_scope *scope;
    weft_stream *stream;
    weft_listener *listener;
    weft_chan *chan;
    weft_signals *signals;
    weft_process *process;
    weft_task *reader, *receiver, *acceptor, *signalled;
    weft_stream *accepted;
    int peer;
    char byte, item;
} old;

static void set_up(void) {
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    weft_runtime *rt = old.rt = runtime_of(2);
    old.pool = weft_pool_new(rt, &(weft_pool_options){.workers = 1});
    old.group = weft_group_new(rt, 1);
    old.strand = weft_strand_new(rt, NULL);
    old.scope = weft_scope_new(rt, NULL);
    old.stream = weft_stream_from_fd(ends[0]);
    old.peer = ends[1];
    old.listener = weft_listen("127.0.0.1:0", NULL);
    old.chan = weft_chan_new(1, 0);
    old.signals = weft_signals_open((int[]){SIGTERM}, 1);
    old.process = weft_process_start((const char *[]){"sleep", "60", NULL}, NULL);
    cr_assert(old.pool && old.group && old.strand && old.scope && old.listener && old.signals && old.process);
    cr_assert_eq(weft_runtime_dump_on_signal(rt, SIGUSR1), 0);
    old.reader = weft_spawn_on(rt, AWAITS(weft_read(old.stream, &old.byte, 1)));
    old.receiver = weft_spawn_on(rt, AWAITS(weft_chan_recv(old.chan, &old.item)));
    old.acceptor = weft_spawn_on(rt, AWAITS(weft_accept(old.listener, &old.accepted)));
    old.signalled = weft_spawn_on(rt, AWAITS(weft_signals_wait(old.signals)));
    cr_assert_eq(weft_scope_spawn(old.scope, AWAITS(weft_sleep(WEFT_FOREVER))), 0);
    until_waiting(rt, 5);
}

static void expect_parent_unharmed(void) {
    cr_assert_eq(write(old.peer, "p", 1), 1);
    cr_assert(join_idly(old.reader) == 1 && old.byte == 'p');
    cr_assert_eq(weft_wait(weft_chan_send(old.chan, "p")), 0);
    cr_assert(join_idly(old.receiver) == 0 && old.item == 'p');

    char address[32];
    weft_stream *client;
    (void)snprintf(address, sizeof address, "127.0.0.1:%d", weft_listener_port(old.listener));
    cr_assert_eq(weft_wait(weft_connect(address, NULL, &client)), 0);
    cr_assert_eq(join_idly(old.acceptor), 0);

    cr_assert_eq(weft_attempt(weft_signals_wait(old.signals)), -EAGAIN);
    cr_assert(raise(SIGTERM) == 0 && join_idly(old.signalled) == SIGTERM);
    cr_assert_eq(weft_process_kill(old.process, SIGKILL), 0);
    cr_assert_eq(weft_wait(weft_process_wait(old.process)), WEFT_KILLED_BY(SIGKILL));
    cr_assert_eq(weft_attempt(weft_scope_next(old.scope, NULL)), -EAGAIN);
    cr_assert_eq(weft_wait(weft_scope_free(old.scope)), 0);
    cr_assert_eq(weft_runtime_free(old.rt), 0);
    weft_stream_close(client);
    weft_stream_close(old.accepted);
}

static void with_old_runtime(void (*act)(void), int status) {
    set_up();
    cr_assert_eq(in_child(act), status);
    expect_parent_unharmed();
}

static void starts_work(void) {
    CHECK(!weft_spawn_on(old.rt, RETURNS(1)) && errno == ESHUTDOWN);
    CHECK(weft_block_on(old.rt, RETURNS(1)) == WEFT_NOT_STARTED);
    CHECK(!weft_strand_submit(old.strand, RETURNS(1)) && errno == ESHUTDOWN);
    CHECK(weft_scope_spawn(old.scope, RETURNS(1)) == -ESHUTDOWN);
    CHECK(!weft_pool_new(old.rt, NULL) && errno == ESHUTDOWN);
    CHECK(!weft_idle_handler_new(old.rt, NULL, NULL, RETURNS(1)) && errno == ESHUTDOWN);
    CHECK(!weft_group_new(old.rt, 1) && errno == ECHILD);
    CHECK(weft_main_run(old.rt) == -ECHILD && weft_main_step(old.rt, WEFT_FOREVER) == -ECHILD);
}

Test(fork, the_child_can_start_no_work) {
    with_old_runtime(starts_work, 0);
}

static void waits(void) {
    CHECK(weft_wait(weft_join(old.reader)) == -ECHILD);
    CHECK(weft_wait(WEFT_SELECT(NULL, weft_join(old.reader), weft_sleep(WEFT_FOREVER))) == -ECHILD);
    CHECK(weft_wait(weft_call(AWAITS(weft_join(old.reader)))) == -ECHILD);
    CHECK(weft_wait(weft_scope_wait(old.scope, NULL, 0)) == -ECHILD);
    CHECK(weft_wait(weft_scope_next(old.scope, NULL)) == -ECHILD);
    CHECK(weft_wait(weft_signals_wait(old.signals)) == -ECHILD);
    CHECK(weft_wait(weft_process_wait(old.process)) == -ECHILD);
    CHECK(weft_runtime_shutdown(old.rt, WEFT_SHUTDOWN_FORCE, WEFT_FOREVER) == -ECHILD);
}

Test(fork, the_child_waits_for_nothing_that_cannot_come) {
    with_old_runtime(waits, 0);
}

static void observes(void) {
    CHECK(weft_runtime_stats(old.rt, &(weft_stats){0}) == -ECHILD);
    CHECK(weft_strand_stats(old.strand, &(weft_strand_info){0}) == -ECHILD);
    CHECK(weft_runtime_dump(old.rt, stderr) == -ECHILD && weft_runtime_metrics(old.rt, stderr) == -ECHILD);
    CHECK(weft_runtime_trace_start(old.rt, 0) == -ECHILD &&
          weft_runtime_dump_on_signal(old.rt, 0) == -ECHILD);
}

Test(fork, the_child_is_shown_nothing_stale) {
    with_old_runtime(observes, 0);
}

static void tears_down(void) {
    weft_cancel(old.reader);
    weft_scope_cancel(old.scope);
    CHECK(weft_attempt(weft_chan_send(old.chan, "c")) == 0);
    CHECK(weft_detach(old.receiver) == 0);
    CHECK(weft_process_kill(old.process, SIGINT) == -ECHILD);
    weft_chan_close(old.chan);
    weft_stream_close(old.stream);
    weft_listener_close(old.listener);
    weft_signals_close(old.signals);
    weft_process_close(old.process);
    CHECK(weft_wait(weft_scope_free(old.scope)) == -ECHILD);
    CHECK(weft_strand_free(old.strand) == -ECHILD && weft_group_free(old.group) == -ECHILD);
    CHECK(weft_pool_free(old.pool) == -ECHILD && weft_runtime_free(old.rt) == -ECHILD);
}

Test(fork, what_the_child_cancels_and_closes_is_still_the_parents) {
    with_old_runtime(tears_down, 0);
}

static void raises_awaited_signal(void) {
    (void)raise(SIGTERM);
}

static void raises_dump_signal(void) {
    (void)raise(SIGUSR1);
}

Test(fork, signals_do_in_the_child_what_they_did_before) {
    set_up();
    cr_assert_eq(in_child(raises_awaited_signal), WEFT_KILLED_BY(SIGTERM));
    cr_assert_eq(in_child(raises_dump_signal), WEFT_KILLED_BY(SIGUSR1));
    expect_parent_unharmed();
}

/* A simulation, since the sanitizers do not let the child of a threaded process start threads. */
static void starts_afresh(void) {
    weft_runtime *rt = weft_runtime_new(&(weft_options){.simulate = true});
    CHECK(rt && rt != old.rt);
    CHECK(weft_block_on(rt, AWAITS(weft_join(old.reader))) == -ECHILD);
    weft_signals *signals = weft_signals_open((int[]){SIGTERM}, 1);
    CHECK(raise(SIGTERM) == 0 && weft_block_on(rt, AWAITS(weft_signals_wait(signals))) == SIGTERM);
    CHECK(weft_runtime_free(rt) == 0);
#if !defined(WITH_TSAN) && !defined(WITH_ASAN)
    rt = weft_runtime_new(NULL);
    CHECK(weft_runtime_dump_on_signal(rt, SIGUSR1) == 0);
    CHECK(weft_block_on(rt, AWAITS(weft_sleep(WEFT_MS(1)))) == 0 && weft_runtime_free(rt) == 0);
#endif
}

Test(fork, the_child_can_have_a_runtime_of_its_own) {
    with_old_runtime(starts_afresh, 0);
}

struct forks {
    pid_t child;
};
WEFT_ASYNC(forks) {
    self->child = fork();
    int64_t result;
    WEFT_AWAIT(result, weft_sleep(WEFT_MS(1)));
    if (self->child == 0) CHECK(result == -ECHILD);
    WEFT_RETURN(self->child);
}
WEFT_END

static int64_t forks_plainly(void *arg) {
    (void)arg;
    return fork();
}

Test(fork, a_child_that_returns_into_the_runtime_ends_there) {
    set_up();
    cr_assert_eq(status_of(join_idly(weft_spawn_on(old.rt, WEFT_CO(forks, .child = 0)))), EXIT_FAILURE);
    cr_assert_eq(status_of(join_idly(weft_spawn_on(old.rt, WEFT_FN(forks_plainly, NULL)))), EXIT_FAILURE);
    cr_assert_eq(status_of(join_idly(weft_spawn_on(old.rt, AWAITS(weft_blocking(forks_plainly, NULL))))),
                 EXIT_FAILURE);
    expect_parent_unharmed();
}

enum { DESCRIPTORS_CHECKED = 256 };

static bool survives_exec(int fd) {
    return fcntl(fd, F_GETFD) == 0;
}

Test(fork, exec_inherits_no_descriptor) {
    bool before[DESCRIPTORS_CHECKED];
    for (int fd = 0; fd < DESCRIPTORS_CHECKED; fd++) before[fd] = survives_exec(fd);
    set_up();
    cr_assert_geq(weft_main_fd(old.rt), 0);
    for (int fd = 0; fd < DESCRIPTORS_CHECKED; fd++) cr_assert_eq(survives_exec(fd), before[fd], "%d", fd);
    expect_parent_unharmed();
    for (int fd = 0; fd < DESCRIPTORS_CHECKED; fd++) cr_assert_eq(survives_exec(fd), before[fd], "%d", fd);
}
