/* The pool of helper threads, and the reading of a cgroup's CPU limit. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/helpers.h"
#include "base/memory.h"
#include "lakes.h"

enum { TASKS = 200 };

typedef struct {
    size_t meet; /* each task waits until so many have begun */
    size_t fail_from;
    bool nest;
    atomic_size_t begun;
    int runs[TASKS];
    int by_worker[NEEDLE__MAX_WORKERS];
    atomic_bool takes_signals;
} tally;

static needle_status count_task(void *context, size_t task, size_t worker, needle_error *err)
{
    tally *t = context;
    t->begun++;
    while (t->begun < t->meet)
        usleep(100);
    t->runs[task]++;
    t->by_worker[worker]++;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    if (worker > 0 && !(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGTERM)))
        t->takes_signals = true;
    if (t->fail_from > 0 && task >= t->fail_from)
        return needle__fail(err, NEEDLE_ECORRUPT, "task %zu", task);
    return t->nest ? needle__helpers_run(3, 0, count_task, &(tally){0}, err) : NEEDLE_OK;
}

/* Returns how many workers took part, or 0 if anything went wrong. */
static size_t run_all(size_t threads, tally *t)
{
    if (needle__helpers_run(TASKS, threads, count_task, t, NULL) != NEEDLE_OK || t->takes_signals)
        return 0;
    size_t workers = 0;
    for (size_t i = 0; i < TASKS; i++) {
        if (t->runs[i] != 1)
            return 0;
    }
    for (size_t i = 0; i < NEEDLE__MAX_WORKERS; i++)
        workers += t->by_worker[i] > 0;
    return workers;
}

static void a_call_takes_the_idle_cores_up_to_its_limit(void **state)
{
    static const struct {
        size_t cores, threads, workers;
    } cases[] = {{4, 0, 4}, {4, 2, 2}, {4, 1, 1}, {1, 0, 1}, {2, 8, 2}, {64, 0, NEEDLE__MAX_WORKERS}};
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        needle__helpers_assume_cores(cases[i].cores);
        uint64_t before = needle__helpers_joined();
        assert_int_equal(run_all(cases[i].threads, &(tally){.meet = cases[i].workers}), cases[i].workers);
        assert_int_equal(needle__helpers_joined() - before, cases[i].workers - 1);
    }
}

static void the_lowest_failure_is_reported(void **state)
{
    (void)state;
    needle__helpers_assume_cores(4);
    tally t = {.meet = 4, .fail_from = 2};
    needle_error err;
    assert_int_equal(needle__helpers_run(TASKS, 0, count_task, &t, &err), NEEDLE_ECORRUPT);
    assert_string_equal(err.message, "task 2");
    assert_in_range(t.begun, 4, 6);
}

static needle_status hold_core(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)task, (void)worker, (void)err;
    pthread_barrier_wait(context);
    pthread_barrier_wait(context);
    return NEEDLE_OK;
}

static void *other_caller(void *barrier)
{
    needle__helpers_run(1, 1, hold_core, barrier, NULL);
    return NULL;
}

static void no_helper_joins_while_callers_fill_the_cores(void **state)
{
    (void)state;
    needle__helpers_assume_cores(2);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, other_caller, &barrier), 0);
    pthread_barrier_wait(&barrier);
    uint64_t before = needle__helpers_joined();
    for (int i = 0; i < 200; i++)
        assert_int_equal(run_all(0, &(tally){0}), 1);
    assert_int_equal(needle__helpers_joined(), before);
    pthread_barrier_wait(&barrier);
    pthread_join(other, NULL);
    pthread_barrier_destroy(&barrier);
    assert_int_equal(run_all(0, &(tally){.meet = 2}), 2);
}

static void a_caller_that_is_bound_to_one_core_works_alone(void **state)
{
    (void)state;
    needle__helpers_assume_cores(0);
    cpu_set_t all, one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    for (int i = 0; i < 200; i++)
        assert_int_equal(run_all(0, &(tally){0}), 1);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

static void *call_often(void *failed)
{
    for (int i = 0; i < 20; i++) {
        if (run_all(0, &(tally){.nest = i % 4 == 0}) == 0)
            *(atomic_bool *)failed = true;
    }
    return NULL;
}

static void callers_share_the_pool_and_may_nest(void **state)
{
    (void)state;
    needle__helpers_assume_cores(6);
    atomic_bool failed = false;
    pthread_t callers[4];
    for (size_t i = 0; i < NEEDLE__COUNT(callers); i++)
        assert_int_equal(pthread_create(&callers[i], NULL, call_often, &failed), 0);
    for (size_t i = 0; i < NEEDLE__COUNT(callers); i++)
        pthread_join(callers[i], NULL);
    assert_false(failed);
}

static void a_forked_child_starts_its_own_helpers(void **state)
{
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip(); /* ThreadSanitizer cannot start threads after a fork */
#endif
    needle__helpers_assume_cores(3);
    assert_int_equal(run_all(0, &(tally){.meet = 3}), 3);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit((int)run_all(0, &(tally){.meet = 3}));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 3);
}

static void put_file(const char *root, const char *name, const char *text)
{
    char *path = needle__format("%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    free(path);
}

static void the_tightest_cgroup_limit_counts(void **state)
{
    static const struct {
        const char *groups;
        const char *files[2][2];
        size_t cores;
    } cases[] = {
        {"0::/\n", {{"sys/fs/cgroup/cpu.max", "max 100000\n"}}, SIZE_MAX},
        {"0::/\n", {{"sys/fs/cgroup/cpu.max", "250000 100000\n"}}, 2},
        {"0::/\n", {{"sys/fs/cgroup/cpu.max", "5000 100000\n"}}, 1},
        {"0::/pod/app\n",
         {{"sys/fs/cgroup/pod/cpu.max", "300000 100000\n"},
          {"sys/fs/cgroup/pod/app/cpu.max", "800000 100000\n"}},
         3},
        {"5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n",
         {{"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n"},
          {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}},
         4},
        {"4:cpu:/\n",
         {{"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
          {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}},
         SIZE_MAX},
        {"nonsense", {{"sys/fs/cgroup/cpu.max", "100000 100000\n"}}, SIZE_MAX},
    };
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        char root[] = "/tmp/needle-cgroup-XXXXXX";
        assert_non_null(mkdtemp(root));
        put_file(root, "proc/self/cgroup", cases[i].groups);
        for (size_t f = 0; f < 2 && cases[i].files[f][0]; f++)
            put_file(root, cases[i].files[f][0], cases[i].files[f][1]);
        assert_int_equal(needle__cgroup_cores(root), cases[i].cores);
        remove_tree(root);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_takes_the_idle_cores_up_to_its_limit),
        cmocka_unit_test(the_lowest_failure_is_reported),
        cmocka_unit_test(no_helper_joins_while_callers_fill_the_cores),
        cmocka_unit_test(a_caller_that_is_bound_to_one_core_works_alone),
        cmocka_unit_test(callers_share_the_pool_and_may_nest),
        cmocka_unit_test(a_forked_child_starts_its_own_helpers),
        cmocka_unit_test(the_tightest_cgroup_limit_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
