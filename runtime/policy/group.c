/* Making, finding and freeing groups. */
#include "runtime/policy/group.h"

#include "runtime/base/error.h"
#include "runtime/task/spawn.h"

static void destroy(struct attachment *attachment) {
    weft_group *group = container_of(attachment, weft_group, attachment);
    memory_free(group->name);
    memory_free(group);
}

/* Under groups_lock, like find. */
static weft_group *make(weft_runtime *rt, const char *name, unsigned tokens) {
    weft_group *group = memory_alloc(sizeof *group);
    if (!group) return NULL;
    *group = (weft_group){
        .word = tokens, .runtime = rt, .tokens = tokens, .name = name ? memory_copy_text(name) : NULL};
    if (name && !group->name) {
        memory_free(group);
        return fail_with(-ENOMEM);
    }
    for (size_t i = 0; i < WEFT_PRIORITY_REALTIME; i++) list_init(&group->queues[i]);
    list_append(&rt->groups, &group->link);
    runtime_attach(rt, &group->attachment, destroy);
    return group;
}

static weft_group *find(weft_runtime *rt, const char *name) {
    list_for_each(link, &rt->groups) {
        weft_group *group = container_of(link, weft_group, link);
        if (group->name && strcmp(group->name, name) == 0) return group;
    }
    return NULL;
}

static weft_group *find_or_make(weft_runtime *rt, const char *name, unsigned tokens) {
    rt = runtime_or_current(rt);
    if (!rt || runtime_is_forked(rt)) return fail_with(rt ? -ECHILD : -EINVAL);
    lock_acquire(&rt->groups_lock);
    weft_group *group = name ? find(rt, name) : NULL;
    if (!group) {
        group = tokens ? make(rt, name, tokens) : fail_with(name ? -ENOENT : -EINVAL);
    } else if (tokens && tokens != group->tokens) {
        group = fail_with(-EINVAL);
    }
    lock_release(&rt->groups_lock);
    return group;
}

weft_group *weft_group_new(weft_runtime *rt, unsigned tokens) {
    return find_or_make(rt, NULL, tokens);
}

weft_group *weft_group_named(weft_runtime *rt, const char *name, unsigned tokens) {
    return name ? find_or_make(rt, name, tokens) : fail_with(-EINVAL);
}

int weft_group_free(weft_group *group) {
    if (!group) return 0;
    weft_runtime *rt = group->runtime;
    if (runtime_is_forked(rt)) return -ECHILD;
    lock_acquire(&rt->groups_lock);
    bool is_busy = atomic_load(&group->users) || atomic_load(&group->word) != group->tokens;
    if (!is_busy) list_remove(&group->link);
    lock_release(&rt->groups_lock);
    if (is_busy) return -EBUSY;
    runtime_detach(rt, &group->attachment);
    destroy(&group->attachment);
    return 0;
}

int groups_check(const weft_runtime *rt, weft_group *const *groups, size_t count) {
    if (!groups) return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        if (!groups[i] || groups[i]->runtime != rt) return -EINVAL;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (groups[earlier] == groups[i]) return -EINVAL;
    }
    return 0;
}

void groups_use(weft_group *const *groups, size_t count, bool used) {
    for (size_t i = 0; i < count; i++) atomic_fetch_add(&groups[i]->users, used ? 1 : -1U);
}
