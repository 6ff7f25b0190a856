#include "resp.h"

#include <errno.h>

bool resp_to_integer(struct slice text, int64_t *number) {
    bool is_negative = text.size > 0 && text.data[0] == '-';
    if (text.size == (size_t)is_negative) return false;
    *number = 0;
    for (size_t i = is_negative; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, is_negative ? -digit : digit, number))
            return false;
    }
    return true;
}

struct slice resp_from_integer(int64_t number, char buffer[RESP_INTEGER_SIZE]) {
    char *end = buffer + RESP_INTEGER_SIZE, *start = end;
    uint64_t left = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do *--start = (char)('0' + left % 10);
    while (left /= 10);
    if (number < 0) *--start = '-';
    return (struct slice){start, (size_t)(end - start)};
}

/* Parses a line such as "$5\r\n" at *at, and moves past it. Returns 1, or as resp_parse does. */
static int parse_length(struct slice input, size_t *at, char mark, size_t max, size_t *length) {
    enum { LONGEST = 1 + RESP_INTEGER_SIZE + 2 };
    const char *line = input.data + *at;
    size_t left = input.size - *at;
    if (left == 0) return 0;
    if (line[0] != mark) return -EPROTO;
    const char *end = memchr(line, '\n', left < LONGEST ? left : LONGEST);
    if (!end) return left < LONGEST ? 0 : -EPROTO;

    int64_t number;
    if (end[-1] != '\r' || !resp_to_integer((struct slice){line + 1, (size_t)(end - line - 2)}, &number) ||
        number < 0)
        return -EPROTO;
    if ((uint64_t)number > max) return -EMSGSIZE;
    *length = (size_t)number;
    *at += (size_t)(end + 1 - line);
    return 1;
}

static int64_t parse_array(struct slice input, struct request *request) {
    size_t at = 0;
    int status = parse_length(input, &at, '*', RESP_MAX_WORDS, &request->count);
    if (status <= 0) return status;
    for (size_t i = 0; i < request->count; i++) {
        size_t size = 0;
        status = parse_length(input, &at, '$', RESP_MAX_REQUEST, &size);
        if (status <= 0) return status;
        request->words[i] = (struct slice){input.data + at, size};
        at += size + 2;
        if (at > RESP_MAX_REQUEST) return -EMSGSIZE;
        if (at > input.size) return 0;
        if (memcmp(input.data + at - 2, "\r\n", 2) != 0) return -EPROTO;
    }
    return (int64_t)at;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static int64_t parse_line(struct slice input, struct request *request) {
    const char *end = memchr(input.data, '\n', input.size < RESP_MAX_LINE ? input.size : RESP_MAX_LINE);
    if (!end) return input.size < RESP_MAX_LINE ? 0 : -EMSGSIZE;
    request->count = 0;
    for (const char *at = input.data; at < end; at++) {
        if (is_blank(*at)) continue;
        if (request->count == RESP_MAX_WORDS) return -EMSGSIZE;
        const char *word = at;
        while (at < end && !is_blank(*at)) at++;
        request->words[request->count++] = (struct slice){word, (size_t)(at - word)};
    }
    return end + 1 - input.data;
}

int64_t resp_parse(struct slice input, struct request *request) {
    if (input.size == 0) return 0;
    int64_t size = input.data[0] == '*' ? parse_array(input, request) : parse_line(input, request);
    return size == 0 && input.size >= RESP_MAX_REQUEST ? -EMSGSIZE : size;
}

static void add_line(struct bytes *out, const char *mark, struct slice text) {
    bytes_add(out, slice_of(mark));
    bytes_add(out, text);
    bytes_add(out, slice_of("\r\n"));
}

static void add_number(struct bytes *out, const char *mark, int64_t number) {
    char buffer[RESP_INTEGER_SIZE];
    add_line(out, mark, resp_from_integer(number, buffer));
}

void resp_add_status(struct bytes *out, const char *text) {
    add_line(out, "+", slice_of(text));
}

void resp_add_error(struct bytes *out, const char *text) {
    add_line(out, "-ERR ", slice_of(text));
}

void resp_add_integer(struct bytes *out, int64_t number) {
    add_number(out, ":", number);
}

void resp_add_string(struct bytes *out, struct slice string) {
    add_number(out, "$", (int64_t)string.size);
    add_line(out, "", string);
}

void resp_add_null(struct bytes *out) {
    add_number(out, "$", -1);
}

void resp_add_array(struct bytes *out, size_t count) {
    add_number(out, "*", (int64_t)count);
}
