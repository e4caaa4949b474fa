/* Shares a loop among threads. A worker spins briefly for the next loop, and then sleeps. */
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

enum {
    FUSILE_MOST_THREADS = 256,
    FUSILE_SPINS = 200000,
    /* Less work than this does not repay a thread. */
    FUSILE_NANOSECONDS_A_THREAD = 5000,
    FUSILE_TASKS_A_THREAD = 4,
};

/* Independent units of work. Each thread that takes part has scratch memory of its own. */
struct fusile_loop {
    void (*run)(const void *context, char *scratch, int64_t first, int64_t end);
    const void *context;
    int64_t units, grain, scratch_bytes, nanoseconds;
};

static struct {
    /* Held by the one caller whose loop the workers serve. */
    pthread_mutex_t turn;
    pthread_mutex_t sleep;
    pthread_cond_t wake;
    pthread_t workers[FUSILE_MOST_THREADS];
    int started;
    atomic_int most, vacancies, busy;
    atomic_bool is_ending;
    struct fusile_loop loop;
    char *scratch;
    int64_t task;
    _Atomic int64_t next;
} fusile_pool = {
    .turn = PTHREAD_MUTEX_INITIALIZER,
    .sleep = PTHREAD_MUTEX_INITIALIZER,
    .wake = PTHREAD_COND_INITIALIZER,
};

static void fusile_set_threads(int count) {
    fusile_pool.most = count < 1 ? 1 : count > FUSILE_MOST_THREADS ? FUSILE_MOST_THREADS : count;
}

static void fusile_do_tasks(int seat) {
    const struct fusile_loop *loop = &fusile_pool.loop;
    char *scratch = fusile_pool.scratch + seat * loop->scratch_bytes;
    int64_t task = fusile_pool.task, first;
    while ((first = atomic_fetch_add(&fusile_pool.next, task)) < loop->units)
        loop->run(loop->context, scratch, first, first + task < loop->units ? first + task : loop->units);
}

static bool fusile_is_wanted(void) { return fusile_pool.vacancies > 0 || fusile_pool.is_ending; }

static void *fusile_work(void *unused) {
    while (!fusile_pool.is_ending) {
        for (int spins = 0; spins < FUSILE_SPINS && !fusile_is_wanted(); spins++) continue;
        if (!fusile_is_wanted()) {
            pthread_mutex_lock(&fusile_pool.sleep);
            if (!fusile_is_wanted()) pthread_cond_wait(&fusile_pool.wake, &fusile_pool.sleep);
            pthread_mutex_unlock(&fusile_pool.sleep);
        }
        /* It counts as busy before it takes a seat, so that the caller cannot miss it. */
        fusile_pool.busy++;
        int seat = fusile_pool.vacancies;
        if (seat > 0 && atomic_compare_exchange_strong(&fusile_pool.vacancies, &seat, seat - 1))
            fusile_do_tasks(seat);
        fusile_pool.busy--;
    }
    return unused;
}

static void fusile_wake_all(void) {
    pthread_mutex_lock(&fusile_pool.sleep);
    pthread_cond_broadcast(&fusile_pool.wake);
    pthread_mutex_unlock(&fusile_pool.sleep);
}

/* Runs `loop`, and returns false if there is no memory for that. */
static bool fusile_share(struct fusile_loop loop) {
    int64_t threads = loop.nanoseconds / FUSILE_NANOSECONDS_A_THREAD, most = fusile_pool.most;
    if (threads > most) threads = most;
    if (threads > loop.units / loop.grain) threads = loop.units / loop.grain;
    bool is_shared = threads > 1 && pthread_mutex_trylock(&fusile_pool.turn) == 0;
    loop.scratch_bytes = fusile_whole_lines(loop.scratch_bytes);
    char *scratch = loop.scratch_bytes ? fusile_take(loop.scratch_bytes * (is_shared ? threads : 1)) : NULL;
    bool can_run = scratch || !loop.scratch_bytes;

    if (can_run && is_shared) {
        while (fusile_pool.started < threads - 1 &&
               pthread_create(&fusile_pool.workers[fusile_pool.started], NULL, fusile_work, NULL) == 0)
            fusile_pool.started++;
        fusile_pool.loop = loop;
        fusile_pool.scratch = scratch;
        fusile_pool.task = (loop.units / (threads * FUSILE_TASKS_A_THREAD) / loop.grain + 1) * loop.grain;
        fusile_pool.next = 0;
        fusile_pool.vacancies = threads - 1;
        fusile_wake_all();
        fusile_do_tasks(0);
        fusile_pool.vacancies = 0;
        for (int spins = 0; fusile_pool.busy > 0; spins++)
            if (spins > FUSILE_SPINS) sched_yield(), spins = 0;
    } else if (can_run) {
        loop.run(loop.context, scratch, 0, loop.units);
    }
    if (is_shared) pthread_mutex_unlock(&fusile_pool.turn);
    fusile_give_back(scratch);
    return can_run;
}

/* A fork waits for the locks, and its child has no workers. */
static void fusile_before_fork(void) {
    pthread_mutex_lock(&fusile_pool.turn);
    pthread_mutex_lock(&fusile_pool.sleep);
    pthread_mutex_lock(&fusile_spare_lock);
}

static void fusile_after_fork(void) {
    pthread_mutex_unlock(&fusile_spare_lock);
    pthread_mutex_unlock(&fusile_pool.sleep);
    pthread_mutex_unlock(&fusile_pool.turn);
}

static void fusile_in_child(void) {
    fusile_pool.started = fusile_pool.busy = 0;
    pthread_cond_init(&fusile_pool.wake, NULL);
    fusile_after_fork();
}

__attribute__((constructor)) static void fusile_begin(void) {
    const char *named = getenv("FUSILE_NUM_THREADS");
    int cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
    fusile_set_threads(named && *named ? atoi(named) : cores);
    pthread_atfork(fusile_before_fork, fusile_after_fork, fusile_in_child);
}

/* The workers' code is about to be unloaded. */
__attribute__((destructor)) static void fusile_end(void) {
    pthread_mutex_lock(&fusile_pool.turn);
    fusile_pool.is_ending = true;
    fusile_wake_all();
    while (fusile_pool.started > 0) pthread_join(fusile_pool.workers[--fusile_pool.started], NULL);
    pthread_mutex_unlock(&fusile_pool.turn);
}
