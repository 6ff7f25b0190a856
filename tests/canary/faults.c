/* Faults in tests that otherwise pass. A sanitizer must turn each into a failed run. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>

static void *volatile last_block;
static volatile int unguarded;

Test(address, leak) {
    for (int i = 0; i < 100; i++) last_block = malloc(100);
    cr_assert_not_null(last_block);
}

static void *count_up(void *unused) {
    for (int i = 0; i < 1000; i++) unguarded++;
    return unused;
}

Test(thread, race) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) cr_assert_eq(pthread_create(&threads[i], NULL, count_up, NULL), 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}
