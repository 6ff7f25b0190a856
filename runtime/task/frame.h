/* Frames: the root one inside the task, and a block of its own for each call. */
#pragma once

#include "runtime/task/task.h"

#include <string.h>

/* A frame with no flags that is not in its cleanup takes the fast path of an await. */
enum {
    FRAME_SHIELDED = 1 << 0,     /* the task's cancel does not reach it */
    FRAME_TIMED = 1 << 1,        /* its call has a deadline, its own or inherited */
    FRAME_OWN_SHIELD = 1 << 2,   /* the shield is on this very call */
    FRAME_OWN_DEADLINE = 1 << 3, /* the deadline is that of a timeout on this very call */
};

struct call {
    weft_frame_ *caller;
    int64_t deadline_ns; /* if FRAME_TIMED */
    weft_frame_ frame;   /* last: the user's struct follows it */
};

/* A plain function runs as an async one that never awaits, over this struct. */
struct plain_call {
    int64_t (*function)(void *arg);
    void *arg;
};

extern const weft_function_ plain_function;

static inline struct call *call_of(const weft_frame_ *frame) {
    return container_of(frame, struct call, frame);
}

static inline bool frame_is_shielded(const weft_frame_ *frame) {
    return frame->cleanup || frame->flags & FRAME_SHIELDED;
}

static inline int64_t frame_deadline(const weft_frame_ *frame) {
    return frame->flags & FRAME_TIMED && !frame->cleanup ? call_of(frame)->deadline_ns : WEFT_FOREVER;
}

static inline bool co_is_valid(weft_co co) {
    return co.async_ || co.plain_;
}

/* The bytes that co needs after its weft_frame_, with room to align them. */
static inline size_t frame_body_size(weft_co co) {
    if (!co.async_) return sizeof(struct plain_call);
    return co.async_->size + (co.async_->align > _Alignof(weft_frame_) ? co.async_->align : 0);
}

/* Most frames are a few words, for which calling memcpy costs more than the copy. */
static inline void frame_copy(char *to, const char *from, size_t size) {
    if (size > 8 * sizeof(uint64_t) || size % sizeof(uint64_t)) {
        memcpy(to, from, size);
        return;
    }
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, from + at, sizeof word);
        __asm__("" : "+r"(word)); /* or the compiler turns the loop back into that call */
        memcpy(to + at, &word, sizeof word);
    }
}

static inline void frame_init(weft_frame_ *frame, weft_co co) {
    char *body = (char *)(frame + 1);
    if (co.async_) {
        *frame = (weft_frame_){.function = co.async_};
        frame_copy(body + (-(uintptr_t)body & (co.async_->align - 1)), co.arg_, co.async_->size);
    } else {
        *frame = (weft_frame_){.function = &plain_function};
        *(struct plain_call *)(void *)body = (struct plain_call){co.plain_, co.arg_};
    }
}

/* Whether the task's cancel, or the deadline of a call, has reached this frame. */
bool frame_is_cancelled(const weft_task *task, const weft_frame_ *frame);

/* Ends the task's innermost call, which has returned this value. Returns what its caller's await gives. */
int64_t call_return(weft_task *task, int64_t value);
