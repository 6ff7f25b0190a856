#include "runtime/task/stack.h"

#include "runtime/base/compiler.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef WITH_ASAN
#include <sanitizer/common_interface_defs.h>
#endif
#ifdef WITH_TSAN
#include <sanitizer/tsan_interface.h>
#endif

/* Nesting may use the first part of a stack; the rest is for the topmost task. */
enum { SEGMENT_BYTES = 8 << 20, GUARD_BYTES = 64 << 10, NESTING_BYTES = 1 << 20 };

struct segment {
    void (*function)(void *arg);
    void *arg;
    ucontext_t caller, callee;
};

static _Thread_local uintptr_t nesting_floor; /* 0 until it is first needed */
static _Thread_local struct segment *entering;

static uintptr_t find_nesting_floor(uintptr_t here) {
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return here;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    uintptr_t left = here - (uintptr_t)bottom;
    return left < size ? here - min(left / 4, NESTING_BYTES) : here;
}

static void segment_main(void) {
    struct segment *segment = entering;
#ifdef WITH_ASAN
    const void *caller_bottom;
    size_t caller_size;
    __sanitizer_finish_switch_fiber(NULL, &caller_bottom, &caller_size);
#endif
    segment->function(segment->arg);
#ifdef WITH_ASAN
    __sanitizer_start_switch_fiber(NULL, caller_bottom, caller_size);
#endif
}

/* The sanitizers keep books for each stack, and have to be told. */
static void switch_to(struct segment *segment) {
#ifdef WITH_ASAN
    void *side_stack;
    __sanitizer_start_switch_fiber(&side_stack, segment->callee.uc_stack.ss_sp,
                                   segment->callee.uc_stack.ss_size);
#endif
#ifdef WITH_TSAN
    void *caller = __tsan_get_current_fiber(), *callee = __tsan_create_fiber(0);
    __tsan_switch_to_fiber(callee, 0);
#endif
    swapcontext(&segment->caller, &segment->callee);
#ifdef WITH_TSAN
    __tsan_switch_to_fiber(caller, 0);
    __tsan_destroy_fiber(callee);
#endif
#ifdef WITH_ASAN
    __sanitizer_finish_switch_fiber(side_stack, NULL, NULL);
#endif
}

static void run_segment(struct segment *segment, char *memory) {
    getcontext(&segment->callee);
    segment->callee.uc_stack =
        (stack_t){.ss_sp = memory + GUARD_BYTES, .ss_size = SEGMENT_BYTES - GUARD_BYTES};
    segment->callee.uc_link = &segment->caller;
    makecontext(&segment->callee, segment_main, 0);
    entering = segment;
    switch_to(segment);
    entering = NULL;
}

static OUT_OF_LINE bool call_on_new_segment(void (*function)(void *arg), void *arg) {
    char *memory = mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return false;
    bool guarded = mprotect(memory, GUARD_BYTES, PROT_NONE) == 0;
    if (guarded) {
        uintptr_t outer_floor = nesting_floor;
        nesting_floor = (uintptr_t)memory + SEGMENT_BYTES - NESTING_BYTES;
        run_segment(&(struct segment){.function = function, .arg = arg}, memory);
        nesting_floor = outer_floor;
    }
    munmap(memory, SEGMENT_BYTES);
    return guarded;
}

void stack_call(void (*function)(void *arg), void *arg) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (unlikely(!nesting_floor)) nesting_floor = find_nesting_floor(here);
    if (likely(here >= nesting_floor) || !call_on_new_segment(function, arg)) function(arg);
}
