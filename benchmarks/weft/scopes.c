/* What a scope's child costs, spawned with its siblings or by itself. */
#include "bench.h"

enum { CHILDREN = 100, SCOPES = 500 };

struct child {
    int64_t value;
};
WEFT_ASYNC(child) {
    WEFT_RETURN(self->value);
}
WEFT_END

struct parent {
    bool at_once;
    int scopes;
    weft_scope *scope;
    struct child frames[CHILDREN];
    int64_t results[CHILDREN];
};
WEFT_ASYNC(parent) {
    for (; self->scopes < SCOPES; self->scopes++) {
        for (int i = 0; i < CHILDREN; i++) self->frames[i].value = self->scopes + i;
        self->scope = must(weft_scope_new(NULL, NULL));
        if (self->at_once) expect(WEFT_SCOPE_SPAWN_EACH(self->scope, child, self->frames, CHILDREN), 0);
        for (int i = 0; !self->at_once && i < CHILDREN; i++)
            expect(weft_scope_spawn(self->scope, WEFT_CO(child, self->frames[i].value)), i);
        WEFT_TRY(weft_scope_wait(self->scope, self->results, CHILDREN));
        WEFT_TRY(weft_scope_free(self->scope));
        expect(self->results[CHILDREN - 1], self->frames[CHILDREN - 1].value);
    }
}
WEFT_END

static int64_t run_scopes(const struct bench *bench, bool at_once) {
    expect(run_in_task(bench, WEFT_CO(parent, .at_once = at_once)), 0);
    return (int64_t)SCOPES * CHILDREN;
}

TIMED_WORKLOAD(scope_each) {
    return run_scopes(bench, true);
}

TIMED_WORKLOAD(scope_one_by_one) {
    return run_scopes(bench, false);
}
