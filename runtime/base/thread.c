#include "runtime/base/thread.h"

#include "runtime/base/futex.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { NAME_BYTES = 16, STARTING = UINT16_MAX };

struct start {
    const struct thread_options *options;
    void (*main)(void *arg);
    void *arg;
    _Atomic uint32_t error; /* a positive errno or 0, once it is not STARTING */
};

/* The kernel keeps 15 bytes. The number is the last thing to go. */
static void set_name(const struct thread_options *options) {
    char number[NAME_BYTES] = "", name[2 * NAME_BYTES];
    if (options->number >= 0) (void)snprintf(number, sizeof number, "-%d", options->number);
    int room = NAME_BYTES - (int)sizeof "weft-" - (int)strlen(number);
    (void)snprintf(name, sizeof name, "weft-%.*s%s", room, *options->name ? options->name : "pool", number);
    prctl(PR_SET_NAME, name);
}

void scheduling_read(struct scheduling *scheduling) {
    sched_getaffinity(0, sizeof scheduling->cpus, &scheduling->cpus);
    scheduling->policy = sched_getscheduler(0);
    sched_getparam(0, &scheduling->parameters);
    scheduling->nice = getpriority(PRIO_PROCESS, (id_t)gettid());
}

/* As far as the system allows: to lower a nice value again takes a privilege. */
static void restore_scheduling(const struct scheduling *base) {
    sched_setaffinity(0, sizeof base->cpus, &base->cpus);
    sched_setscheduler(0, base->policy, &base->parameters);
    setpriority(PRIO_PROCESS, (id_t)gettid(), base->nice);
}

static int set_scheduling(const weft_pool_options *options) {
    if (options->cpu_count) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        for (size_t i = 0; i < options->cpu_count; i++) {
            if (options->cpus[i] >= CPU_SETSIZE) return EINVAL;
            CPU_SET(options->cpus[i], &cpus);
        }
        if (sched_setaffinity(0, sizeof cpus, &cpus) < 0) return errno;
    }
    if (options->nice && setpriority(PRIO_PROCESS, (id_t)gettid(), options->nice) < 0) return errno;
    struct sched_param fifo = {.sched_priority = options->realtime_priority};
    return fifo.sched_priority ? pthread_setschedparam(pthread_self(), SCHED_FIFO, &fifo) : 0;
}

static void *thread_main(void *arg) {
    struct start *start = arg;
    void (*main_function)(void *arg) = start->main;
    void *main_arg = start->arg;
    set_name(start->options);
    prctl(PR_SET_TIMERSLACK, 1UL); /* or the kernel adds up to 50 µs to every sleep */
    if (start->options->base) restore_scheduling(start->options->base);
    int error = start->options->pool ? set_scheduling(start->options->pool) : 0;
    atomic_store(&start->error, (uint32_t)error);
    futex_wake(&start->error, 1);
    if (!error) main_function(main_arg);
    return NULL;
}

int thread_start(pthread_t *thread, const struct thread_options *options, void (*main)(void *arg),
                 void *arg) {
    struct start start = {options, main, arg, STARTING};
    int error = pthread_create(thread, NULL, thread_main, &start);
    if (error) return -error;
    while (atomic_load(&start.error) == STARTING) futex_wait(&start.error, STARTING, WEFT_FOREVER);
    error = (int)atomic_load(&start.error);
    if (error) pthread_join(*thread, NULL);
    return -error;
}
