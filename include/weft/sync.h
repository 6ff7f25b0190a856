/* Locks and signals. All of them work between runtimes, and from plain threads through weft_wait. Waiting
 * allocates nothing and nobody starves. An op that gives an error has taken nothing, and has passed its turn
 * on.
 *
 * A holder is a task, with its calls, or else a thread. Each _new returns NULL with errno set. Each _free
 * returns 0, or -EBUSY while an op waits or a lock is held. */
#ifndef WEFT_SYNC_H
#define WEFT_SYNC_H

#include "base.h"

/* A lock that may be held across awaits. A running task may take it ahead of a waiter that has been woken;
 * but waiters are woken in order, and one that has lost that race once is handed the lock next. */
typedef struct weft_mutex weft_mutex;

/* Makes an unlocked mutex. */
WEFT_API weft_mutex *weft_mutex_new(void);

/* Gives 0 once the caller holds it, or -EDEADLK if it did already. weft_attempt takes this op. */
WEFT_API WEFT_OP weft_op weft_mutex_lock(weft_mutex *mutex);

/* Returns 0, or -EPERM unless the caller holds it: so a cleanup may always try. */
WEFT_API int weft_mutex_unlock(weft_mutex *mutex);

/* Frees the mutex. */
WEFT_API int weft_mutex_free(weft_mutex *mutex);

/* A lock for many readers or one writer, taken in order of arrival. So a reader must not take it twice. */
typedef struct weft_rwlock weft_rwlock;

/* Makes an unlocked lock. */
WEFT_API weft_rwlock *weft_rwlock_new(void);

/* Gives 0 once the caller is one of its readers. weft_attempt takes this op, and the next. */
WEFT_API WEFT_OP weft_op weft_rwlock_read(weft_rwlock *rwlock);

/* Gives 0 once the caller is its writer. Both give -EDEADLK to the writer itself. */
WEFT_API WEFT_OP weft_op weft_rwlock_write(weft_rwlock *rwlock);

/* Returns 0, or -EPERM if it has no reader. Readers are counted, not known: call it only after a read has
 * given 0. */
WEFT_API int weft_rwlock_unlock_read(weft_rwlock *rwlock);

/* Returns 0, or -EPERM unless the caller is the writer. */
WEFT_API int weft_rwlock_unlock_write(weft_rwlock *rwlock);

/* Frees the lock. */
WEFT_API int weft_rwlock_free(weft_rwlock *rwlock);

/* A count of permits, handed out in order of arrival. Anyone may release one. */
typedef struct weft_sem weft_sem;

/* Makes a semaphore with this many permits. */
WEFT_API weft_sem *weft_sem_new(size_t permits);

/* Takes a permit, and gives 0. weft_select and weft_attempt take this op. */
WEFT_API WEFT_OP weft_op weft_sem_acquire(weft_sem *sem);

/* Adds a permit. Returns 0, or -EOVERFLOW if there are SIZE_MAX. */
WEFT_API int weft_sem_release(weft_sem *sem);

/* Frees the semaphore. */
WEFT_API int weft_sem_free(weft_sem *sem);

/* A wake-up call that carries nothing. */
typedef struct weft_notify weft_notify;

/* Makes one with no notification stored. */
WEFT_API weft_notify *weft_notify_new(void);

/* Gives 0 once notified. weft_select and weft_attempt take this op. */
WEFT_API WEFT_OP weft_op weft_notify_wait(weft_notify *notify);

/* Wakes the longest waiter; if there is none, stores one notification, and no more, for the next. Returns 0
 * or -EINVAL. */
WEFT_API int weft_notify_one(weft_notify *notify);

/* Wakes those that wait now, and stores nothing: for a change that nobody may miss, use a weft_watch. Returns
 * 0 or -EINVAL. */
WEFT_API int weft_notify_all(weft_notify *notify);

/* Frees it. */
WEFT_API int weft_notify_free(weft_notify *notify);

/* A flag that is set once, and that any number of tasks can wait for. It cancels no task by itself. */
typedef struct weft_cancel_token weft_cancel_token;

/* Makes a token that is not cancelled. */
WEFT_API weft_cancel_token *weft_cancel_token_new(void);

/* Gives 0 once the token is cancelled. weft_select takes this op, and weft_attempt of it asks without
 * waiting. */
WEFT_API WEFT_OP weft_op weft_cancel_token_wait(weft_cancel_token *token);

/* Ends every wait on it, present and future. */
WEFT_API void weft_cancel_token_cancel(weft_cancel_token *token);

/* Frees the token. */
WEFT_API int weft_cancel_token_free(weft_cancel_token *token);

/* A meeting point for a fixed number of parties, which can be used again and again. */
typedef struct weft_barrier weft_barrier;

/* Makes a barrier. errno is EINVAL for 0 parties. */
WEFT_API weft_barrier *weft_barrier_new(size_t parties);

/* Waits until all have come. Gives 1 to the last of them and 0 to the others. A cancelled party has not come.
 */
WEFT_API WEFT_OP weft_op weft_barrier_wait(weft_barrier *barrier);

/* Frees the barrier. */
WEFT_API int weft_barrier_free(weft_barrier *barrier);

/* An initialisation that is to succeed once, and may await. */
typedef struct weft_once weft_once;

/* Makes one that has not been done. */
WEFT_API weft_once *weft_once_new(void);

/* Gives 0 if it has been done. Gives 1 if the caller is to do it, and then to call weft_once_end. Waits while
 * another is at it, and gives -EDEADLK to that one itself. weft_attempt takes this op. */
WEFT_API WEFT_OP weft_op weft_once_begin(weft_once *once);

/* Says that it is done; or that it has failed, and the next in line is to try. Returns 0, or -EPERM unless
 * the caller is the one at it: so a cleanup may always say that it has failed. */
WEFT_API int weft_once_end(weft_once *once, bool is_done);

/* Frees it. */
WEFT_API int weft_once_free(weft_once *once);

#endif
