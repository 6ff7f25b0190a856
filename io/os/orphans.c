/* Children whose handles were closed while they ran. They may outlive every runtime, so a thread of its own
 * reaps them, for as long as there are any. If that cannot be set up, the next orphan tries again for all. */
#include "io/os/process.h"
#include "runtime/base/thread.h"

#include <sys/epoll.h>

static struct orphanage {
    struct lock lock;
    struct list unwatched;
    size_t watched;
    int poller; /* an epoll descriptor; it and the thread exist while any are watched */
} orphans;

static void reaper_main(void *arg) {
    (void)arg;
    lock_acquire(&orphans.lock);
    int poller = orphans.poller;
    while (orphans.watched) {
        lock_release(&orphans.lock);
        struct epoll_event event;
        weft_process *process = epoll_wait(poller, &event, 1, -1) == 1 ? event.data.ptr : NULL;
        lock_acquire(&orphans.lock);
        if (!process || process_reap(process) == -EAGAIN) continue;
        epoll_ctl(poller, EPOLL_CTL_DEL, process->event.descriptor.fd, NULL);
        descriptor_hold(&process->event.descriptor, false);
        orphans.watched--;
    }
    close(poller);
    lock_release(&orphans.lock);
}

/* Edge-triggered: a child that a debugger still holds is announced before it can be reaped, and again after.
 */
static bool add_to_poller(weft_process *process) {
    struct epoll_event event = {EPOLLIN | EPOLLET, {.ptr = process}};
    return epoll_ctl(orphans.poller, EPOLL_CTL_ADD, process->event.descriptor.fd, &event) == 0;
}

static bool start_reaper(weft_process *first) {
    pthread_t thread;
    orphans.poller = epoll_create1(EPOLL_CLOEXEC);
    if (orphans.poller < 0) return false;
    if (add_to_poller(first) &&
        thread_start(&thread, &(struct thread_options){"reaper", -1, NULL}, reaper_main, NULL) == 0) {
        pthread_detach(thread);
        return true;
    }
    close(orphans.poller);
    return false;
}

/* Also in a forked child, which has neither the thread nor the children. */
static void reset(void) {
    orphans = (struct orphanage){0};
    list_init(&orphans.unwatched);
}

static void set_up(void) {
    reset();
    pthread_atfork(NULL, NULL, reset);
}

void orphan_adopt(weft_process *process) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    descriptor_hold(&process->event.descriptor, true);
    lock_acquire(&orphans.lock);
    list_append(&orphans.unwatched, &process->link);
    list_for_each(link, &orphans.unwatched) {
        weft_process *orphan = container_of(link, weft_process, link);
        if (!(orphans.watched ? add_to_poller(orphan) : start_reaper(orphan))) break;
        list_remove(link);
        orphans.watched++;
    }
    lock_release(&orphans.lock);
}
