/* The commands. None of them waits, so they are plain functions. */
#pragma once

#include "resp.h"
#include "topics.h"

struct client {
    struct bytes replies; /* not yet sent */
    struct subscriber subscriber;
};

/* Carries out the request, and adds to the client's replies. */
void command_run(struct client *client, const struct request *request);
