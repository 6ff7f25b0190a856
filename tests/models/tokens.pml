/* Group tokens. Groups A and B have one token each. One task holds A while it spawns and joins a child that
 * needs B; one needs both, and so reserves B; and a last needs either, at normal or high priority.
 *
 *   runtime/policy/ticket.c    try_add, ticket_redeem, ticket_release, groups_notice_join, begin_pass, end_pass,
 *                              grant_in_turn, grant_out_of_turn, find_awaited, grant, set_reserving
 *   runtime/task/join.[ch]     join_start, join_announce
 *
 * Holds: no group has more holders than tokens; a task overtakes an earlier one of its priority only while a
 * holder joins it; every task runs; and at the end each token is back, with no flag or alert left.
 *
 * Each operation on a group's word, the alert or the child's state is a step; try_add's loop is one, since a
 * failed round changes nothing. has_tokens is one too: the words that it reads are flagged, so only the holder
 * of the lock changes them. */

#define GROUPS 2
#define TASKS 4
#define A 0
#define B 1
#define HOLDER 0
#define CHILD 1
#define BOTH 2
#define EITHER 3
#define NONE 255

#define NEEDS(task, group) (needs[task] & 1 << (group))
#define HAS_TOKENS(task) ((!NEEDS(task, A) || tokens[A]) && (!NEEDS(task, B) || tokens[B]))
#define IS_FIRST(task, group) (!NEEDS(task, group) || first[group] == task)

byte tokens[GROUPS] = 1; /* these two are a group's word */
bool has_queue[GROUPS];
bool alert;
bool child_is_joined, joining_holders;
byte needs[TASKS];
bool is_high[TASKS], runnable[TASKS], is_done[TASKS];

/* Under groups_lock. A queue is the tasks with a claim on the group, by priority and then arrival. */
bool groups_lock;
byte claims[GROUPS], first[GROUPS] = NONE;
byte arrival[TASKS], arrivals;
byte reserving;        /* a bit for each group */
byte changed, granted; /* the pass: a bit for each group, and each task */

byte holders[GROUPS]; /* for the assertions */

hidden byte t;

inline find_first(group) {
    first[group] = NONE;
    for (t : 0 .. TASKS - 1) {
        if
        :: claims[group] & 1 << t &&
           (first[group] == NONE || is_high[t] > is_high[first[group]] ||
            is_high[t] == is_high[first[group]] && arrival[t] < arrival[first[group]]) -> first[group] = t
        :: else
        fi
    }
    skip
}

inline take_token(task, group) {
    assert(tokens[group] > 0 && holders[group] == 0);
    assert(first[group] == NONE || first[group] == task || task == CHILD && child_is_joined);
    tokens[group]--;
    holders[group]++
}

inline grant() {
    for (g : 0 .. GROUPS - 1) {
        d_step {
            if
            :: NEEDS(chosen, g) ->
               take_token(chosen, g);
               claims[g] = claims[g] & ~(1 << chosen);
               find_first(g);
               has_queue[g] = claims[g] != 0;
               changed = changed | 1 << g
            :: else
            fi
        }
    }
    atomic { granted = granted | 1 << chosen; arrival[chosen] = 0; chosen = 0; g = 0 }
}

inline grant_in_turn() {
    do
    :: d_step { changed; g = (changed & 1 << A -> A : B); changed = changed & ~(1 << g); chosen = first[g] }
       if
       :: chosen != NONE && HAS_TOKENS(chosen) && IS_FIRST(chosen, A) && IS_FIRST(chosen, B) -> grant()
       :: else ->
          d_step { /* set_reserving */
              reserving = reserving & ~(1 << g) | (chosen != NONE && tokens[g] > 0) << g;
              alert = reserving != 0;
              chosen = 0;
              g = 0
          }
       fi
    :: else -> break
    od
}

inline begin_pass() { d_step { !groups_lock; groups_lock = true } }

/* Only the child is ever awaited. */
inline end_pass(may_jump) {
    grant_in_turn();
#ifndef BROKEN_NOBODY_JUMPS
    if
    :: may_jump && joining_holders && reserving & 1 << B &&
       claims[B] & 1 << CHILD && HAS_TOKENS(CHILD) && child_is_joined ->
       chosen = CHILD;
       grant();
       grant_in_turn()
    :: else
    fi;
#endif
    atomic { to_schedule = granted; granted = 0; groups_lock = false }
    d_step {
        for (t : 0 .. TASKS - 1) { runnable[t] = runnable[t] || to_schedule & 1 << t }
        to_schedule = 0
    }
}

#define ONLY_GROUP(task) (needs[task] == 1 << A -> A : B)
#define HAS_ONE_GROUP(task) (needs[task] != (1 << A | 1 << B))

#ifdef BROKEN_FAST_TAKE_IGNORES_QUEUE
#define MAY_TAKE(group) (tokens[group] > 0)
#else
#define MAY_TAKE(group) (!has_queue[group] && tokens[group] > 0)
#endif

#ifdef BROKEN_FAST_RETURN_IGNORES_QUEUE
#define MAY_RETURN(group) true
#else
#define MAY_RETURN(group) (!has_queue[group])
#endif

inline ticket_redeem(task) {
    if
    :: d_step {
           HAS_ONE_GROUP(task) && MAY_TAKE(ONLY_GROUP(task));
           take_token(task, ONLY_GROUP(task));
           runnable[task] = true
       }
    :: !(HAS_ONE_GROUP(task) && MAY_TAKE(ONLY_GROUP(task))) ->
       begin_pass();
       d_step { arrivals++; arrival[task] = arrivals }
       for (g : 0 .. GROUPS - 1) {
           d_step {
               if
               :: NEEDS(task, g) ->
                  has_queue[g] = true;
                  claims[g] = claims[g] | 1 << task;
                  find_first(g);
                  changed = changed | 1 << g
               :: else
               fi
           }
       }
       end_pass(false)
    fi
}

inline return_token(group) { holders[group]--; tokens[group]++ }

inline ticket_release(task) {
    if
    :: d_step { HAS_ONE_GROUP(task) && MAY_RETURN(ONLY_GROUP(task)); return_token(ONLY_GROUP(task)) }
    :: !(HAS_ONE_GROUP(task) && MAY_RETURN(ONLY_GROUP(task))) ->
       begin_pass();
       for (g : 0 .. GROUPS - 1) {
           d_step {
               if
               :: NEEDS(task, g) -> return_token(g); changed = changed | 1 << g
               :: else
               fi
           }
       }
       end_pass(true)
    fi
}

inline join_child() {
#ifdef BROKEN_LOOKS_AT_ALERT_BEFORE_JOINING
    saw_alert = alert;
    child_is_joined = true;
    joining_holders = true;
#else
    child_is_joined = true;
    joining_holders = true;
    saw_alert = alert;
#endif
    if
    :: saw_alert -> begin_pass(); end_pass(true); saw_alert = false
    :: else
    fi;
    is_done[CHILD]
}

proctype task(byte self) {
    byte g, chosen, to_schedule;
    bool saw_alert;
    if
    :: self != CHILD -> ticket_redeem(self)
    :: else
    fi;
    runnable[self];
    if
    :: self == HOLDER -> ticket_redeem(CHILD); join_child()
    :: else
    fi;
    ticket_release(self);
    is_done[self] = true
}

init {
    atomic {
        needs[HOLDER] = 1 << A;
        needs[CHILD] = 1 << B;
        needs[BOTH] = 1 << A | 1 << B;
        if
        :: needs[EITHER] = 1 << A
        :: needs[EITHER] = 1 << B
        fi;
        if
        :: is_high[EITHER] = true
        :: skip
        fi;
        run task(HOLDER);
        run task(CHILD);
        run task(BOTH);
        run task(EITHER)
    }
    _nr_pr == 1;
    assert(tokens[A] == 1 && tokens[B] == 1 && !has_queue[A] && !has_queue[B] && !alert)
}
