/* Parking and notifying: workers search, fall asleep and are woken while work and I/O come from outside.
 *
 *   runtime/scheduler/idle.[ch]     idle_wants_wake, idle_pick, idle_begin_search, idle_end_search, idle_enter,
 *                                   idle_leave, idle_claim_lookout, idle_resign_lookout
 *   runtime/scheduler/park.c        park, sleep_until, parker_enter, worker_fall_asleep, worker_attach,
 *                                   worker_unpark, worker_stop_searching
 *   runtime/scheduler/pool*.[ch]    pool_notify, pool_wake_one, pool_has_work, pool_join
 *   runtime/scheduler/worker.c      run_loop, take_when_dry, poll_from
 *   runtime/scheduler/take.c        take_from_peers, keep_batch
 *   io/driver/                      uring_submit_file, rouse, uring_wait, uring_wake, readiness_await, poller_wait,
 *                                   poller_wake
 *
 * Holds: no wakeup is lost. Each task keeps its worker until all have started, so one that lies queued beside a
 * sleeping worker is a deadlock. There is no watch and no timeout to hide that. A guest's file request is
 * served too, so is the descriptor that it waits for, and every worker ends when the pool stops.
 *
 * Each atomic operation and system call is a step. idle_enter and idle_leave touch the counts once, so each is
 * one step under the lock; idle_pick touches them twice. Spinning only delays a park, and is left out. */

#define WORKERS 2

#define UNPARKED 0
#define NOTIFIED 1
#define PARKED_IN_FUTEX 2
#define PARKED_IN_POLLER 3
#define PARKED_IN_URING 4

#define WANTS_WAKE (searchers == 0 && sleepers > 0)

byte searchers, sleepers = WORKERS; /* idle.counts */
byte parked = (1 << WORKERS) - 1;   /* idle.parked */
bool idle_lock;

byte shared, ring[WORKERS]; /* lengths */
byte parker[WORKERS];
bool in_futex[WORKERS], wake_fd[WORKERS];
bool stop;

/* Worker 0's ring. */
bool has_order, is_active;

/* The poller. The guest's descriptor is ready from the moment that it is registered until that is delivered. */
bool poller_is_active, has_news, poller_wake_fd, has_lookout;

byte tasks, started;
bool guest_is_done;

inline worker_unpark(worker) {
    d_step { before = parker[worker]; parker[worker] = NOTIFIED }
    d_step {
        if
        :: before == PARKED_IN_FUTEX -> in_futex[worker] = false
        :: before == PARKED_IN_POLLER -> poller_wake_fd = true
        :: before == PARKED_IN_URING -> wake_fd[worker] = true
        :: else
        fi;
        before = 0
    }
}

inline pool_notify() {
    if
    :: WANTS_WAKE ->
       if
       :: d_step { !idle_lock && !WANTS_WAKE }
       :: d_step { !idle_lock && WANTS_WAKE; idle_lock = true }
          atomic {
              if /* any, which covers passing over the lookout */
              :: parked & 1 -> other = 0
              :: parked & 2 -> other = 1
              fi;
              parked = parked & ~(1 << other);
              sleepers--;
              searchers++;
              idle_lock = false
          }
          worker_unpark(other);
          other = 0
       fi
    :: else
    fi
}

inline notify_if_pool_has_work() {
    found = shared > 0;
    do
    :: d_step { !found && other < WORKERS; found = ring[other] > 0; other++ }
    :: atomic { else -> other = 0; break }
    od;
    if
    :: d_step { found; found = false } pool_notify()
    :: else
    fi
}

inline worker_stop_searching() {
    d_step { searching = false; found = searchers == 1; searchers-- }
#ifndef BROKEN_LAST_SEARCHER_WAKES_NOBODY
    if
    :: found -> notify_if_pool_has_work()
    :: else
    fi
#endif
}

inline worker_attach() {
    parker[self] = UNPARKED;
    d_step {
        !idle_lock;
        searching = !(parked & 1 << self);
        parked = parked & ~(1 << self);
        sleepers = sleepers - !searching
    }
}

inline idle_enter() {
    d_step {
        !idle_lock;
        assert(!(parked & 1 << self) && searchers >= searching);
        parked = parked | 1 << self;
        sleepers++;
        searchers = searchers - searching;
        searching = false
    }
}

inline park() {
#ifdef BROKEN_LOOKS_BEFORE_IT_COUNTS
    notify_if_pool_has_work();
    idle_enter();
#else
    idle_enter();
    notify_if_pool_has_work();
#endif
    if
    :: stop
    :: else ->
       if
       :: poller_is_active -> d_step { how = (has_lookout -> 0 : PARKED_IN_POLLER); has_lookout = true }
#ifdef BROKEN_CROWDING_STOPS_THE_LAST_WORKER
       :: poller_is_active
#else
       :: poller_is_active && sleepers < WORKERS /* crowding_is_full */
#endif
       :: else
       fi;
       how = (how -> how : (self == 0 && is_active -> PARKED_IN_URING : PARKED_IN_FUTEX));
       if
#ifdef BROKEN_PARK_IGNORES_TOKEN
       :: d_step { parker[self] = how }
#else
       :: parker[self] != UNPARKED
       :: d_step { parker[self] == UNPARKED; parker[self] = how }
#endif
          if
          :: how == PARKED_IN_FUTEX -> in_futex[self] = parker[self] == PARKED_IN_FUTEX; !in_futex[self]
          :: how == PARKED_IN_URING -> has_order = false; wake_fd[self]; wake_fd[self] = false /* no request completes */
          :: how == PARKED_IN_POLLER ->
             has_order = has_order && self != 0;
             d_step { has_news || poller_wake_fd; has_news = false; poller_wake_fd = false }
          fi
       fi;
#ifndef BROKEN_LOOKOUT_STAYS_WHEN_AWAKE
       has_lookout = has_lookout && how != PARKED_IN_POLLER
#endif
    fi;
    how = 0;
    worker_attach()
}

inline take_from_peers() {
    if
    :: !searching && searchers * 2 < WORKERS -> d_step { searchers++; searching = true }
    :: else
    fi;
    do
    :: d_step { searching && other < WORKERS && (other == self || ring[other] == 0); other++ }
    :: atomic { searching && other < WORKERS && other != self && ring[other] > 0; ring[other]--; other = 0; goto poll }
    :: atomic { !searching || other == WORKERS; other = 0; break }
    od
}

proctype worker(byte self) {
    byte other, before, how;
    bool searching, found;
    worker_attach();
    do
    :: stop -> break
    :: else ->
       if
       :: d_step { ring[self] > 0; ring[self]-- } goto poll
       :: else
       fi;
       has_order = has_order && self != 0; /* tick; it need not look into the poller */
       if
       :: d_step { shared > 0; shared-- } goto poll
       :: d_step { shared > 1; shared = shared - 2 } ring[self]++; pool_notify(); goto poll
       :: else
       fi;
       take_from_peers();
       if
       :: d_step { shared > 0; shared-- }
poll:     if
          :: searching -> worker_stop_searching()
          :: else
          fi;
          started++;
          started == tasks
       :: else -> park()
       fi
    od
}

proctype guest() {
    byte before, other;
    if
    :: d_step { has_order = true; is_active = true }
#ifndef BROKEN_GUEST_DOES_NOT_UNPARK
       worker_unpark(0)
#endif
    :: d_step { poller_is_active = true; has_news = true }
#ifndef BROKEN_GUEST_CALLS_NO_LOOKOUT
       if
       :: !has_lookout -> pool_notify()
       :: else
       fi
#endif
    fi;
    !has_order && !has_news;
    guest_is_done = true
}

init {
    byte other, before, i;
    atomic {
        for (i : 0 .. WORKERS - 1) { run worker(i) }
        if /* both at once have too many states */
        :: tasks = 1; run guest()
        :: tasks = WORKERS; guest_is_done = true;
           if :: is_active = true :: skip fi;
           if :: poller_is_active = true :: skip fi
        fi
    }
    for (i : 1 .. tasks) { shared++; pool_notify() }
    started == tasks && guest_is_done;
    stop = true;
    for (i : 0 .. WORKERS - 1) { worker_unpark(i) }
}
