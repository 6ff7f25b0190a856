/* libcurl's multi interface on Weft: curl_multi URL COUNT fetches the URL that many times at once, and prints
 * the number of replies with status 200 and of their bytes. */
#include <curl/curl.h>
#include <poll.h>
#include <stdlib.h>
#include <weft.h>

enum { MAX_SOCKETS = 256 };

struct drive {
    CURLM *multi;
    struct pollfd sockets[MAX_SOCKETS];
    size_t socket_count, which;
    int64_t deadline;
    int running;
};

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *arg, void *socket_arg) {
    (void)easy, (void)socket_arg;
    struct drive *drive = arg;
    size_t at = 0;
    while (at < drive->socket_count && drive->sockets[at].fd != fd) at++;
    if (what == CURL_POLL_REMOVE) {
        if (at < drive->socket_count) drive->sockets[at] = drive->sockets[--drive->socket_count];
        return 0;
    }
    if (at == MAX_SOCKETS) return -1;
    if (at == drive->socket_count) drive->socket_count++;
    int events = (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0);
    drive->sockets[at] = (struct pollfd){fd, (short)events};
    return 0;
}

static int on_timer(CURLM *multi, long timeout_ms, void *arg) {
    (void)multi;
    ((struct drive *)arg)->deadline = timeout_ms < 0 ? WEFT_FOREVER : weft_now() + WEFT_MS(timeout_ms);
    return 0;
}

static CURLMcode act(struct drive *drive, int64_t events) {
    if (drive->which == drive->socket_count) {
        drive->deadline = WEFT_FOREVER;
        return curl_multi_socket_action(drive->multi, CURL_SOCKET_TIMEOUT, 0, &drive->running);
    }
    int mask = (events & POLLIN ? CURL_CSELECT_IN : 0) | (events & POLLOUT ? CURL_CSELECT_OUT : 0);
    return curl_multi_socket_action(drive->multi, drive->sockets[drive->which].fd, mask, &drive->running);
}

/* One task makes every call of libcurl, and none while it waits: so no socket is closed under a wait. */
WEFT_ASYNC(drive) {
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERDATA, self);
    do {
        weft_op ops[MAX_SOCKETS + 1];
        for (size_t i = 0; i < self->socket_count; i++)
            ops[i] = weft_ready(self->sockets[i].fd, self->sockets[i].events);
        ops[self->socket_count] = weft_sleep_until(self->deadline);
        int64_t events;
        WEFT_AWAIT(events, weft_select(ops, self->socket_count + 1, &self->which));
        if (events < 0) WEFT_RETURN(events);
        if (act(self, events) != CURLM_OK) WEFT_RETURN(-EIO);
    } while (self->running > 0);
}
WEFT_FINALLY {
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, NULL);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, NULL);
}
WEFT_END

static size_t count_bytes(const char *data, size_t size, size_t count, void *total) {
    (void)data;
    *(size_t *)total += size * count;
    return size * count;
}

static int collect_successes(CURLM *multi) {
    int successes = 0, left;
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &left));) {
        CURL *easy = message->easy_handle;
        long status = 0;
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
        successes += message->data.result == CURLE_OK && status == 200;
        curl_multi_remove_handle(multi, easy);
        curl_easy_cleanup(easy);
    }
    return successes;
}

int main(int argc, char **argv) {
    if (argc != 3 || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) return 2;
    CURLM *multi = curl_multi_init();
    size_t bytes = 0;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        CURL *easy = curl_easy_init();
        curl_easy_setopt(easy, CURLOPT_URL, argv[1]);
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, count_bytes);
        curl_easy_setopt(easy, CURLOPT_WRITEDATA, &bytes);
        curl_multi_add_handle(multi, easy);
    }
    int64_t result = weft_run(WEFT_CO(drive, .multi = multi));
    printf("%d %zu\n", collect_successes(multi), bytes);
    curl_multi_cleanup(multi);
    curl_global_cleanup();
    return result < 0;
}
