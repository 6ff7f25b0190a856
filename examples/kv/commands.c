#include "commands.h"

#include "store.h"

#include <strings.h>

/* Each returns NULL once it has replied, or else the text of an error. */
typedef const char *command_function(struct client *client, const struct slice *args, size_t count);

static const char NO_INTEGER[] = "value is not an integer or out of range";
static const char NO_MEMORY[] = "out of memory";

static bool is_word(struct slice slice, const char *word) {
    return slice.size == strlen(word) && strncasecmp(slice.data, word, slice.size) == 0;
}

static bool to_deadline(struct slice text, int64_t unit, int64_t *amount, int64_t *deadline) {
    return resp_to_integer(text, amount) && !__builtin_mul_overflow(*amount, unit, deadline) &&
           !__builtin_add_overflow(*deadline, weft_now(), deadline);
}

static const char *ping(struct client *client, const struct slice *args, size_t count) {
    if (client->subscriber.subscription_count > 0) {
        resp_add_array(&client->replies, 2);
        resp_add_string(&client->replies, slice_of("pong"));
        resp_add_string(&client->replies, count ? args[0] : slice_of(""));
    } else if (count) {
        resp_add_string(&client->replies, args[0]);
    } else {
        resp_add_status(&client->replies, "PONG");
    }
    return NULL;
}

static const char *echo(struct client *client, const struct slice *args, size_t count) {
    resp_add_string(&client->replies, args[count - 1]);
    return NULL;
}

static const char *get(struct client *client, const struct slice *args, size_t count) {
    store_get(args[count - 1], &client->replies);
    return NULL;
}

static const char *set(struct client *client, const struct slice *args, size_t count) {
    int64_t deadline = WEFT_FOREVER;
    if (count > 2) {
        int64_t amount, unit = is_word(args[2], "EX") ? WEFT_SEC(1) : is_word(args[2], "PX") ? WEFT_MS(1) : 0;
        if (count != 4 || !unit) return "syntax error";
        if (!to_deadline(args[3], unit, &amount, &deadline) || amount <= 0) return "invalid expire time";
    }
    if (store_set(args[0], args[1], deadline) < 0) return NO_MEMORY;
    resp_add_status(&client->replies, "OK");
    return NULL;
}

static const char *del(struct client *client, const struct slice *args, size_t count) {
    int64_t deleted = 0;
    for (size_t i = 0; i < count; i++) deleted += store_delete(args[i]);
    resp_add_integer(&client->replies, deleted);
    return NULL;
}

static const char *incr(struct client *client, const struct slice *args, size_t count) {
    int64_t sum;
    int error = store_increment(args[count - 1], &sum);
    if (error) return error == -ENOMEM ? NO_MEMORY : NO_INTEGER;
    resp_add_integer(&client->replies, sum);
    return NULL;
}

static const char *expire(struct client *client, const struct slice *args, size_t count) {
    int64_t seconds, deadline;
    if (!to_deadline(args[count - 1], WEFT_SEC(1), &seconds, &deadline)) return NO_INTEGER;
    resp_add_integer(&client->replies, store_expire(args[0], deadline));
    return NULL;
}

static const char *publish(struct client *client, const struct slice *args, size_t count) {
    resp_add_integer(&client->replies, topics_publish(args[0], args[count - 1]));
    return NULL;
}

static const char *subscribe(struct client *client, const struct slice *args, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int error = topics_subscribe(&client->subscriber, args[i]);
        if (error) return error == -ENOMEM ? NO_MEMORY : "too many subscriptions";
        resp_add_array(&client->replies, 3);
        resp_add_string(&client->replies, slice_of("subscribe"));
        resp_add_string(&client->replies, args[i]);
        resp_add_integer(&client->replies, (int64_t)client->subscriber.subscription_count);
    }
    return NULL;
}

static const struct command {
    const char *name;
    command_function *run;
    size_t min_args, max_args;
    bool is_for_subscribers; /* who could not tell other replies from messages */
} COMMANDS[] = {
    {"GET", get, 1, 1},
    {"SET", set, 2, RESP_MAX_WORDS},
    {"INCR", incr, 1, 1},
    {"DEL", del, 1, RESP_MAX_WORDS},
    {"EXPIRE", expire, 2, 2},
    {"PING", ping, 0, 1, true},
    {"ECHO", echo, 1, 1},
    {"PUBLISH", publish, 2, 2},
    {"SUBSCRIBE", subscribe, 1, RESP_MAX_WORDS, true},
};

static const char *dispatch(struct client *client, struct slice name, const struct slice *args,
                            size_t count) {
    for (size_t i = 0; i < sizeof COMMANDS / sizeof *COMMANDS; i++) {
        const struct command *command = &COMMANDS[i];
        if (!is_word(name, command->name)) continue;
        if (count < command->min_args || count > command->max_args) return "wrong number of arguments";
        if (client->subscriber.subscription_count > 0 && !command->is_for_subscribers)
            return "a subscriber may only SUBSCRIBE and PING";
        return command->run(client, args, count);
    }
    return "unknown command";
}

void command_run(struct client *client, const struct request *request) {
    if (request->count == 0) return;
    const char *error = dispatch(client, request->words[0], request->words + 1, request->count - 1);
    if (error) resp_add_error(&client->replies, error);
}
