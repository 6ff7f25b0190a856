#include "tests/support/faults.h"
#include "tests/support/links.h"

#include <poll.h>
#include <stdio.h>

SUITE(net_shortage);

struct converses {
    weft_listener *listener;
    weft_stream *client, *server;
    char buf[8];
};

WEFT_ASYNC(converses) {
    self->listener = weft_listen("127.0.0.1:0", NULL);
    if (!self->listener) WEFT_RETURN(-errno);
    char address[32];
    snprintf(address, sizeof address, "localhost:%d", weft_listener_port(self->listener));
    WEFT_TRY(weft_connect(address, NULL, &self->client));
    WEFT_TRY(WEFT_SELECT(NULL, weft_accept(self->listener, &self->server)));
    WEFT_TRY(weft_write_buffered(self->client, "a", 1));
    WEFT_TRY(weft_write_all_vector(self->client, (struct iovec[]){{"b", 1}, {"\nc", 2}}, 2));
    WEFT_TRY(weft_stream_finish(self->client));
    WEFT_TRY(weft_read_until(self->server, self->buf, sizeof self->buf, "\n", 1));
    WEFT_TRY(weft_copy(self->server, self->server));
    WEFT_TRY(weft_ready(weft_stream_fd(self->client), POLLIN));
    WEFT_TRY(weft_read_exact(self->client, self->buf, 1));
    WEFT_RETURN((unsigned char)self->buf[0]);
}
WEFT_FINALLY {
    link_close((struct link){self->server, self->client});
    weft_listener_close(self->listener);
}
WEFT_END

Test(net_shortage, any_one_failed_allocation_gives_an_error_and_leaks_nothing) {
    cr_assert_eq(run_on(1, WEFT_CO(converses)), 'c'); /* the library keeps the first runtime's struct */
    int descriptors = count_descriptors();
    long allocations = live_allocations(), n = 0;
    for (bool injected = true; injected; n++) {
        weft_runtime *rt = runtime_of(1);
        fail_nth(n);
        int64_t result = join_idly(weft_spawn_on(rt, WEFT_CO(converses)));
        injected = fault_was_injected();
        fail_nth(-1);
        bool is_shortage = result == -ENOMEM || result == -EAGAIN || result == WEFT_NOT_STARTED;
        cr_assert(result == 'c' || (injected && is_shortage), "%ld: %s", n, weft_strerror(result));
        cr_assert_eq(weft_runtime_free(rt), 0);
        cr_assert_eq(count_descriptors(), descriptors, "%ld", n);
        cr_assert_eq(live_allocations(), allocations, "%ld: %ld", n, live_allocations() - allocations);
    }
    cr_assert_gt(n, 10);
}
