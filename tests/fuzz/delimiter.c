/* The input is a script: bytes arrive in pieces, between reads with changing delimiters and limits. Each read
 * must give what a plain search of the bytes so far gives. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MOST = 32 * 1024 };

struct model {
    weft_stream *stream;
    int peer;
    char sent[MOST];
    size_t start, end;
    char delimiter[8];
    size_t delimiter_size;
};

static void require(bool condition) {
    if (!condition) abort();
}

/* With two letters, delimiters match often and overlap. */
static void spell(char *text, size_t size, uint8_t bits) {
    for (size_t i = 0; i < size; i++) text[i] = (char)('a' + (bits >> i % 8 & 1));
}

static void arrive(struct model *model, size_t size, uint8_t bits) {
    if (size > MOST - model->end) return;
    spell(model->sent + model->end, size, bits);
    ssize_t sent = send(model->peer, model->sent + model->end, size, MSG_DONTWAIT);
    if (sent > 0) model->end += (size_t)sent;
}

static int64_t expected_length(const struct model *model, size_t limit) {
    size_t left = model->end - model->start;
    for (size_t length = model->delimiter_size; length <= left && length <= limit; length++)
        if (memcmp(model->sent + model->start + length - model->delimiter_size, model->delimiter,
                   model->delimiter_size) == 0)
            return (int64_t)length;
    return left >= limit ? -EMSGSIZE : -EAGAIN;
}

static void take(struct model *model, size_t limit, bool is_exact) {
    char *buf = malloc(limit);
    int64_t result = weft_attempt(
        is_exact ? weft_read_exact(model->stream, buf, limit)
                 : weft_read_until(model->stream, buf, limit, model->delimiter, model->delimiter_size));
    int64_t exact = limit <= model->end - model->start ? (int64_t)limit : -EAGAIN;
    require(result == (is_exact ? exact : expected_length(model, limit)));
    if (result > 0) require(memcmp(buf, model->sent + model->start, (size_t)result) == 0);
    if (result > 0) model->start += (size_t)result;
    free(buf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct model model;
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    model = (struct model){weft_stream_from_fd(ends[0]), ends[1], .delimiter = "b", .delimiter_size = 1};
    for (; size >= 3; data += 3, size -= 3) {
        size_t amount = 1 + (size_t)data[1] * (data[0] & 4 ? 80 : 1);
        switch (data[0] & 3) {
        case 0: arrive(&model, amount, data[2]); break;
        case 1: spell(model.delimiter, model.delimiter_size = 1 + data[1] % 8U, data[2]); break;
        default: take(&model, amount, (data[0] & 3) == 2);
        }
    }
    weft_stream_close(model.stream);
    close(ends[1]);
    return 0;
}
