/* An intrusive circular list. The head and the links have one type. */
#pragma once

#include "runtime/base/compiler.h"

#include <stdbool.h>

struct list {
    struct list *next, *prev;
};

/* The body may remove the current link, and no other. */
#define list_for_each(link, head)                                                            \
    for (struct list * (link) = (head)->next, *link##_next = (link)->next; (link) != (head); \
         (link) = link##_next, link##_next = (link)->next)

static inline void list_init(struct list *head) {
    head->next = head->prev = head;
}

static inline bool list_is_empty(const struct list *head) {
    return head->next == head;
}

static inline void list_insert_before(struct list *position, struct list *link) {
    link->next = position;
    link->prev = position->prev;
    position->prev->next = link;
    position->prev = link;
}

static inline void list_append(struct list *head, struct list *link) {
    list_insert_before(head, link);
}

static inline void list_prepend(struct list *head, struct list *link) {
    list_insert_before(head->next, link);
}

static inline void list_remove(struct list *link) {
    link->prev->next = link->next;
    link->next->prev = link->prev;
}

/* Removes and returns the first link, or returns NULL. */
static inline struct list *list_pop(struct list *head) {
    struct list *first = head->next;
    if (first == head) return NULL;
    head->next = first->next;
    first->next->prev = head;
    return first;
}

/* Moves all of from to the end of to. */
static inline void list_splice(struct list *to, struct list *from) {
    if (list_is_empty(from)) return;
    from->next->prev = to->prev;
    to->prev->next = from->next;
    from->prev->next = to;
    to->prev = from->prev;
    list_init(from);
}
