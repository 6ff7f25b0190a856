#include "runtime/task/arm.h"

// NOLINTNEXTLINE(misc-no-recursion): one level, since a select is never an arm
void race_wake(struct race *race) {
    if (!atomic_exchange(&race->woken, true)) wait_complete(race->wait, 0);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
void arm_complete(struct arm *arm) {
    struct race *race = arm->race;
    race_wake(race);
    if (atomic_fetch_sub(&race->holders, 1) == 1) wait_complete(race->wait, 0);
}
