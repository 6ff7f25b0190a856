/* The kv example's parser must stay inside its input, judge a request alike however it is cut into reads,
 * and read back what its own writers write. */
#include "examples/kv/resp.h"

#include <errno.h>
#include <stdlib.h>

static void require(bool holds) {
    if (!holds) abort();
}

static void check_prefixes(struct slice input, size_t size) {
    static struct request request;
    require(resp_parse((struct slice){input.data, size / 2}, &request) == 0);
    require(resp_parse((struct slice){input.data, size - 1}, &request) == 0);
    require(resp_parse((struct slice){input.data, size}, &request) == (int64_t)size);
}

static void check_integer(struct slice word) {
    char buffer[RESP_INTEGER_SIZE];
    int64_t number, again;
    if (resp_to_integer(word, &number))
        require(resp_to_integer(resp_from_integer(number, buffer), &again) && again == number);
}

/* Copying the words also has ASan check that they lie in the input. */
static void check_round_trip(const struct request *request) {
    static struct request again;
    struct bytes out = {0};
    resp_add_array(&out, request->count);
    for (size_t i = 0; i < request->count; i++) resp_add_string(&out, request->words[i]);
    require(resp_parse((struct slice){out.data, out.size}, &again) == (int64_t)out.size);
    require(again.count == request->count);
    for (size_t i = 0; i < again.count; i++) {
        struct slice word = request->words[i];
        require(again.words[i].size == word.size && memcmp(again.words[i].data, word.data, word.size) == 0);
        check_integer(word);
    }
    bytes_clear(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct request request;
    for (struct slice input = {(const char *)data, size};;) {
        int64_t taken = resp_parse(input, &request);
        require(taken == -EPROTO || taken == -EMSGSIZE || (taken >= 0 && (size_t)taken <= input.size));
        if (taken <= 0) return 0;
        check_prefixes(input, (size_t)taken);
        check_round_trip(&request);
        input = (struct slice){input.data + taken, input.size - (size_t)taken};
    }
}
