/* Jobs: stored calls that run at a time, after a delay, or again and again. Any thread may start, restart,
 * stop or free a job, and so may the job itself. Each run is a task, and a job never overlaps itself. */
#ifndef WEFT_JOB_H
#define WEFT_JOB_H

#include "task.h"

/* A stored call, with its schedule. It ends with its runtime, unless it is freed earlier. */
typedef struct weft_job weft_job;

/* When a job runs. All zero: once, as soon as its priority's turn comes. A time in the past runs at once.
 * Jobs of one pool and priority start in the order of their times, and for equal times in the order that they
 * were started. */
typedef struct {
    int64_t time;    /* of the first run, on weft_now's clock; default: now */
    int64_t delay;   /* added to that */
    int64_t period;  /* between runs, without drift; runs that are missed meanwhile become one */
    bool wall_clock; /* time is in nanoseconds since 1970, and follows changes to the system's clock */
    bool repeat;     /* with no period: run again whenever its priority's turn comes */
} weft_job_schedule;

WEFT_API weft_job *weft_job_new_(weft_runtime *rt, const weft_spawn_options *options, size_t size,
                                 weft_co co);

/* Makes a stopped job, each of whose runs is a copy of co, spawned with these options. What co points to must
 * outlast every run. An idle job is one of WEFT_PRIORITY_IDLE. Returns it, or NULL with errno set as
 * weft_spawn_with does. */
static inline weft_job *weft_job_new(weft_runtime *rt, const weft_spawn_options *options, weft_co co) {
    return weft_job_new_(rt, options, sizeof *options, co);
}

WEFT_API int weft_job_start_(weft_job *job, const weft_job_schedule *schedule, size_t size);

/* Starts the job, and stops its children. For a started job it replaces the schedule: the job is never
 * doubled. Returns 0, -EINVAL, -ESHUTDOWN, or the reason why the wall clock cannot be followed. */
static inline int weft_job_start(weft_job *job, const weft_job_schedule *schedule) {
    return weft_job_start_(job, schedule, sizeof *schedule);
}

/* Lets no further run begin. One that has begun goes on to its end. Returns 0 or -EINVAL. */
WEFT_API int weft_job_stop(weft_job *job);

/* Returns when the job is next due, on weft_now's clock, or WEFT_FOREVER if it is stopped. */
WEFT_API int64_t weft_job_due(weft_job *job);

WEFT_API int weft_job_add_child_(weft_job *parent, weft_job *child, const weft_job_schedule *schedule,
                                 size_t size);

/* Has the child started with this schedule whenever the parent stops, or its last run ends; and stopped
 * whenever the parent starts. Returns 0, the errors of weft_job_start, -ENOMEM, or -EINVAL for a cycle, a
 * child that the parent has already, or jobs of two runtimes. */
static inline int weft_job_add_child(weft_job *parent, weft_job *child, const weft_job_schedule *schedule) {
    return weft_job_add_child_(parent, child, schedule, sizeof *schedule);
}

/* Releases the job, without starting its children. A run that has begun goes on to its end: so to free what
 * the job uses, do it from the job itself, or from a task that needs the one token of a group that the job
 * needs too. */
WEFT_API void weft_job_free(weft_job *job);

/* Returns how many of the runtime's jobs are started and have a run to come. */
WEFT_API size_t weft_jobs_pending(weft_runtime *rt);

/* Returns the earliest weft_job_due of the runtime's jobs, or WEFT_FOREVER. */
WEFT_API int64_t weft_jobs_earliest(weft_runtime *rt);

/* Lets no run of any job begin until weft_jobs_resume. Returns 0, -EINVAL or -ENOMEM. */
WEFT_API int weft_jobs_pause(weft_runtime *rt);

/* Runs the jobs that came due meanwhile, in order, and goes on as before. Returns as weft_jobs_pause does. */
WEFT_API int weft_jobs_resume(weft_runtime *rt);

#endif
