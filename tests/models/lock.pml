/* The lock, whose release is a plain store while no thread sleeps.
 *
 *   runtime/base/lock.[ch]   lock_acquire, lock_acquire_contended, lock_release, lock_release_among_sleepers
 *   runtime/base/fence.h     fence_light, fence_heavy
 *
 * Holds: one thread at a time has the lock, and none sleeps for ever.
 *
 * The plain store waits in a buffer, past the load that follows it. It leaves at any time, and at the latest with its
 * thread's next atomic operation or system call, or with anybody's heavy fence. */

#define THREADS 3
#define FREE 0
#define HELD 1
#define HAS_SLEEPERS 2

byte word, sleepers, inside;
bool is_buffered[THREADS], in_futex[THREADS];

inline flush(thread) {
    word = (is_buffered[thread] -> FREE : word);
    is_buffered[thread] = false
}

inline futex_wake() {
    atomic {
        flush(_pid);
        if
        :: in_futex[0] -> in_futex[0] = false
        :: in_futex[1] -> in_futex[1] = false
        :: in_futex[2] -> in_futex[2] = false
        :: else
        fi
    }
}

inline lock_acquire() {
    d_step { flush(_pid); before = word; word = (word == FREE -> HELD : word) }
    if
    :: before != FREE ->
       sleepers++;
#ifndef BROKEN_NO_HEAVY_FENCE
       d_step { flush(0); flush(1); flush(2) }
#endif
       do
       :: d_step { before = word; word = HAS_SLEEPERS }
          if
          :: before == FREE -> break
          :: else -> in_futex[_pid] = word == HAS_SLEEPERS; !in_futex[_pid]
          fi
       od;
       sleepers--
    :: else
    fi
}

inline lock_release() {
    if
    :: sleepers > 0 ->
       d_step { before = word; word = FREE }
       if
       :: before == HAS_SLEEPERS -> futex_wake()
       :: else
       fi
    :: else ->
       is_buffered[_pid] = true;
#ifndef BROKEN_RELEASE_LOOKS_ONLY_ONCE
       if
       :: sleepers > 0 -> futex_wake()
       :: else
       fi
#endif
    fi
}

active [THREADS] proctype thread() {
    byte before, round;
    for (round : 1 .. 2) {
        lock_acquire();
        d_step { inside++; assert(inside == 1) }
        inside--;
        lock_release()
    }
}

active proctype memory() {
end:
    do
    :: d_step { is_buffered[0]; flush(0) }
    :: d_step { is_buffered[1]; flush(1) }
    :: d_step { is_buffered[2]; flush(2) }
    od
}
