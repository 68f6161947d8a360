/* Threads that run one function together, and meet at barriers inside it.
 *
 * A step has about a hundred barriers, so they must spin. OpenMP's stop spinning as soon as a
 * process has more of its threads than cores, which torch's own pool brings about. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "vector.h"

#define SPIN_NANOSECONDS 200000 /* outlasts the scheduler's work between two steps */

typedef struct Team Team;
typedef struct {
    _Alignas(2 * CACHE_LINE) Team *team;
    int index, count;
    pthread_t handle;
    _Alignas(2 * CACHE_LINE) atomic_int taken; /* items of its share, since the last barrier */
} Thread;
typedef void Task(const Thread *, const void *);

struct Team {
    atomic_int arrived, round, sleepers;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    Task *task; /* none tells the threads to end */
    const void *argument;
    int count;
    Thread threads[];
};

INLINE int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void barrier(const Thread *thread) {
    Team *team = thread->team;
    int round = team->round;
    if (++team->arrived == thread->count) {
        team->arrived = 0;
        for (int i = 0; i < thread->count; i++)
            atomic_store_explicit(&team->threads[i].taken, 0, memory_order_relaxed);
        team->round++;
        if (team->sleepers) {
            pthread_mutex_lock(&team->lock);
            pthread_cond_broadcast(&team->wake);
            pthread_mutex_unlock(&team->lock);
        }
        return;
    }
    for (int64_t start = nanoseconds(); nanoseconds() - start < SPIN_NANOSECONDS;) {
        if (team->round != round) return;
#ifdef __SSE2__
        _mm_pause();
#endif
    }
    pthread_mutex_lock(&team->lock);
    team->sleepers++;
    while (team->round == round) pthread_cond_wait(&team->wake, &team->lock);
    team->sleepers--;
    pthread_mutex_unlock(&team->lock);
}

/* This thread's part of `count` items. */
typedef struct { int first, end; } Share;

INLINE Share share(const Thread *thread, int64_t count) {
    return (Share){count * thread->index / thread->count,
                   count * (thread->index + 1) / thread->count};
}

/* Visits `count` items between all threads: each does its share in order, then helps the next
 * thread with what is left, since cores are seldom equally fast. Once between two barriers. */
#define FOR_EACH(item, thread, count) \
    for (int helping_ = 0, item; (item = take(thread, count, &helping_)) >= 0;)

INLINE int take(const Thread *thread, int count, int *helping) {
    for (; *helping < MIN(2, thread->count); ++*helping) {
        Thread *owner = &thread->team->threads[thread->index + *helping < thread->count
                                                   ? thread->index + *helping : 0];
        Share items = share(owner, count);
        int item = items.first + atomic_fetch_add_explicit(&owner->taken, 1, memory_order_relaxed);
        if (item < items.end) return item;
    }
    return -1;
}

static void *serve(void *argument) {
    Thread *thread = argument;
    Team *team = thread->team;
    pthread_mutex_lock(&team->lock); /* held until it is known how many threads could start */
    pthread_mutex_unlock(&team->lock);
    for (barrier(thread); team->task; barrier(thread)) {
        team->task(thread, team->argument);
        barrier(thread);
    }
    return NULL;
}

static void run(Team *team, Task *task, const void *argument) {
    team->task = task;
    team->argument = argument;
    barrier(team->threads);
    task(team->threads, argument);
    barrier(team->threads);
}

/* The caller is the first of the `count` threads. */
Team *team_start(int count) {
    const size_t size = sizeof(Team) + count * sizeof(Thread);
    Team *team = aligned_alloc(_Alignof(Team), size);
    if (!team) return NULL;
    memset(team, 0, size);
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->wake, NULL);
    pthread_mutex_lock(&team->lock);
    for (; team->count < count; team->count++) {
        Thread *thread = &team->threads[team->count];
        thread->team = team, thread->index = team->count;
        if (thread->index && pthread_create(&thread->handle, NULL, serve, thread)) break;
    }
    for (int i = 0; i < team->count; i++) team->threads[i].count = team->count;
    pthread_mutex_unlock(&team->lock);
    return team;
}

void team_stop(Team *team) {
    team->task = NULL;
    barrier(team->threads);
    for (int i = 1; i < team->count; i++) pthread_join(team->threads[i].handle, NULL);
    pthread_cond_destroy(&team->wake);
    pthread_mutex_destroy(&team->lock);
    free(team);
}
