/* A stream's life: making it for the medium that a descriptor is, shutting it down and closing it. */
#include "io/stream.h"

#include "io/net/socket.h"
#include "io/stream_layer.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static void destroy(struct descriptor *descriptor) {
    weft_stream *stream = container_of(descriptor, weft_stream, descriptor);
    if (stream->layer) stream->layer->destroy(stream->layer_state);
    if (stream->given_fd != descriptor->fd) close(stream->given_fd);
    memory_free(stream->in.buffer);
    memory_free(stream->out.buffer);
    memory_free(stream);
}

weft_stream *stream_alloc(void) {
    return memory_zeroed(sizeof(weft_stream));
}

void stream_init(weft_stream *stream, int socket_fd, bool is_tcp) {
    descriptor_init(&stream->descriptor, socket_fd, destroy);
    stream->given_fd = socket_fd;
    stream->is_tcp = is_tcp;
}

/* Opening a pseudo-terminal's master again would make a new terminal. */
static bool is_plain_terminal(int fd) {
    unsigned number;
    return isatty(fd) && ioctl(fd, TIOCGPTN, &number) < 0;
}

/* O_NONBLOCK is shared with every process that has the descriptor, such as the shell. A pipe or terminal that
 * is opened anew has a mode of its own. */
static int open_nonblocking_twin(int fd, int flags) {
    char path[sizeof "/proc/thread-self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    return open(path, (flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static enum medium choose_medium(weft_stream *stream, mode_t type, int flags) {
    if (S_ISSOCK(type)) return MEDIUM_SOCKET;
    if (S_ISREG(type) || S_ISBLK(type)) return MEDIUM_FILE;
    if (flags & O_NONBLOCK) return MEDIUM_NONBLOCKING;
    int fd = stream->given_fd;
    int twin = S_ISFIFO(type) || is_plain_terminal(fd) ? open_nonblocking_twin(fd, flags) : -1;
    if (twin < 0) return MEDIUM_BLOCKING;
    stream->descriptor.fd = twin;
    return MEDIUM_NONBLOCKING;
}

weft_stream *weft_stream_from_fd(int fd) {
    struct stat status;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fstat(fd, &status) < 0) return NULL;
    if (S_ISDIR(status.st_mode)) return fail_with(-EISDIR);
    weft_stream *stream = stream_alloc();
    if (!stream) return NULL;
    stream_init(stream, fd, S_ISSOCK(status.st_mode) && socket_is_tcp(fd));
    stream->is_pipe = S_ISFIFO(status.st_mode);
    stream->medium = (uint8_t)choose_medium(stream, status.st_mode, flags);
    return stream;
}

int weft_stream_fd(const weft_stream *stream) {
    return stream ? stream->given_fd : -EINVAL;
}

/* The other end of a pipe notices only a close. The numbers have to stay taken, so they go to a descriptor on
 * which a transfer that races with this fails. */
static int let_go_of_pipe(weft_stream *stream, int how) {
    int access = fcntl(stream->given_fd, F_GETFL) & O_ACCMODE;
    if (how != SHUT_RDWR && access != (how == SHUT_WR ? O_WRONLY : O_RDONLY)) return 0;
    int stand_in = open("/dev/null", (access == O_WRONLY ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
    if (stand_in < 0) return -errno;
    lock_acquire(&stream->descriptor.lock);
    home_leave(&stream->descriptor.home, stream->descriptor.fd);
    lock_release(&stream->descriptor.lock);
    dup3(stand_in, stream->descriptor.fd, O_CLOEXEC);
    dup3(stand_in, stream->given_fd, O_CLOEXEC);
    close(stand_in);
    return 0;
}

/* The reads of a plain socket are left to the kernel, which wakes them and still gives what has arrived. */
int stream_shut(weft_stream *stream, int how) {
    struct descriptor *descriptor = &stream->descriptor;
    if (how != SHUT_RD) use_halt(&stream->writing, descriptor, HALT_SHUT, true);
    if (how != SHUT_WR && stream->medium != MEDIUM_SOCKET)
        use_halt(&stream->reading, descriptor, HALT_SHUT, true);
    if (stream->is_pipe) return let_go_of_pipe(stream, how);
    if (stream->medium != MEDIUM_SOCKET && stream->medium != MEDIUM_LAYER) return 0;
    return shutdown(descriptor->fd, how) < 0 ? -errno : 0;
}

/* It holds the stream, since an op that it wakes may go on to close that. */
int weft_stream_shutdown(weft_stream *stream, int how) {
    if (!stream || (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)) return -EINVAL;
    descriptor_hold(&stream->descriptor, true);
    if (stream->layer && how != SHUT_RD) stream->layer->shutdown(stream->layer_state, &(uint32_t){0});
    int error = stream_shut(stream, how);
    descriptor_hold(&stream->descriptor, false);
    return error;
}

void weft_stream_close(weft_stream *stream) {
    if (!stream) return;
    if (unlikely(atomic_load(&stream->copy_source) || atomic_load(&stream->copy_target)))
        stream_halt_copies(stream);
    descriptor_close(&stream->descriptor);
}
