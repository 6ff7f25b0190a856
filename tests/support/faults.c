/* The tests are linked with --wrap for each function here. Under a sanitizer the library uses the system's
 * allocator, which also frees what libc has allocated: so there the count stays 0, and leaks are the
 * sanitizer's to find. */
#include "tests/support/faults.h"

#include "runtime/base/memory.h"

#include <liburing.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_long countdown = -1, live;
static atomic_bool injected;

void fail_nth(long n) {
    injected = false;
    countdown = n;
}

bool fault_was_injected(void) {
    return injected;
}

long live_allocations(void) {
    return live;
}

/* Relaxed: it pairs with nothing, and must not, or TSan would see an order between all threads that allocate.
 */
bool fault_is_due(void) {
    if (atomic_load_explicit(&countdown, memory_order_relaxed) < 0 || countdown-- != 0) return false;
    injected = true;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size) {
    return fault_is_due() ? NULL : __real_malloc(size);
}

void *__real_aligned_alloc(size_t alignment, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return fault_is_due() ? NULL : __real_aligned_alloc(alignment, size);
}

#ifndef SYSTEM_ALLOCATOR
static void *counted(void *block) {
    live += block != NULL;
    return block;
}

void *__real_mi_malloc(size_t size);
void *__wrap_mi_malloc(size_t size) {
    return fault_is_due() ? NULL : counted(__real_mi_malloc(size));
}

void *__real_mi_malloc_aligned(size_t size, size_t alignment);
void *__wrap_mi_malloc_aligned(size_t size, size_t alignment) {
    return fault_is_due() ? NULL : counted(__real_mi_malloc_aligned(size, alignment));
}

void __real_mi_free(void *block);
void __wrap_mi_free(void *block) {
    live -= block != NULL;
    __real_mi_free(block);
}
#endif

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *arg);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *arg) {
    return fault_is_due() ? EAGAIN : __real_pthread_create(thread, attributes, start, arg);
}

int __real_io_uring_queue_init_params(unsigned entries, struct io_uring *ring,
                                      struct io_uring_params *params);
int __wrap_io_uring_queue_init_params(unsigned entries, struct io_uring *ring,
                                      struct io_uring_params *params) {
    return fault_is_due() ? -ENOMEM : __real_io_uring_queue_init_params(entries, ring, params);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
