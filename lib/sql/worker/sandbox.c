#include "sql/worker/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "sql/wire.h"

enum {
    SPARE_BYTES = 48 << 20, /* for parsing, planning and the result's next chunk */
    ARENA_BYTES = 128 << 20 /* of address space, which the C library reserves for a thread's heap */
};

#define NEW_NAMESPACES                                                                            \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
     CLONE_NEWNET)

/* clang-format off */
static const int for_all[] = {
    SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(mprotect), SCMP_SYS(madvise),
    SCMP_SYS(futex), SCMP_SYS(set_robust_list), SCMP_SYS(rseq), SCMP_SYS(sched_yield), SCMP_SYS(sched_getaffinity),
    SCMP_SYS(getcpu), SCMP_SYS(getpid), SCMP_SYS(getppid), SCMP_SYS(gettid), SCMP_SYS(getrusage),
    SCMP_SYS(getrandom), SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(clock_nanosleep),
    SCMP_SYS(nanosleep), SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
    SCMP_SYS(restart_syscall), SCMP_SYS(tgkill), SCMP_SYS(recvmsg), SCMP_SYS(sendto), SCMP_SYS(poll),
    SCMP_SYS(ppoll), SCMP_SYS(getcwd), SCMP_SYS(write), SCMP_SYS(close), SCMP_SYS(exit), SCMP_SYS(exit_group)};

/* A worker needs these only until it has said hello. */
static const int for_the_server[] = {
    SCMP_SYS(kill), SCMP_SYS(wait4), SCMP_SYS(prctl), SCMP_SYS(seccomp), SCMP_SYS(pidfd_open), SCMP_SYS(sendmsg)};
/* clang-format on */

/* What the fork server had before any query. */
static struct {
    uint64_t mapped_bytes, data_bytes;
    size_t threads; /* that a worker may come to have */
} base;

static needle_status refuse(const char *step, int code, needle_error *err)
{
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "SQL workers cannot be sandboxed on this system: %s: %s",
                        step, strerror(code));
}

static needle_status measure(needle_error *err)
{
    enum { MAPPED = 0, DATA = 5, FIGURES };
    char text[256] = "";
    uint64_t pages[FIGURES];
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, text, sizeof text - 1) <= 0)
        return refuse("/proc/self/statm", errno, err);
    close(file);
    char *at = text;
    for (size_t i = 0; i < FIGURES; i++)
        pages[i] = strtoull(at, &at, 10);
    base.mapped_bytes = pages[MAPPED] * (uint64_t)getpagesize();
    base.data_bytes = pages[DATA] * (uint64_t)getpagesize();
    base.threads = NEEDLE__MIN(needle__core_count(), NEEDLE__WIRE_MOST_LANES);
    return NEEDLE_OK;
}

/* When the machine runs out of memory, the kernel should kill a query rather than the host. */
static void volunteer_for_oom_killer(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (!score)
        return;
    (void)fputs("1000", score);
    (void)fclose(score);
}

/* Never raises a limit that the host was given. */
static needle_status lower_limit(__rlimit_resource_t resource, uint64_t soft, uint64_t hard,
                                 needle_error *err)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return refuse("getrlimit", errno, err);
    limit = (struct rlimit){NEEDLE__MIN(soft, limit.rlim_max), NEEDLE__MIN(hard, limit.rlim_max)};
    return setrlimit(resource, &limit) == 0 ? NEEDLE_OK : refuse("setrlimit", errno, err);
}

/* With them, root could raise its limits again. */
static needle_status drop_capabilities(needle_error *err)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3], none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, held) == 0 && (held[0].permitted | held[1].permitted) == 0)
        return NEEDLE_OK; /* a service manager may forbid the next call to those who have no use for it */
    return syscall(SYS_capset, &header, none) == 0 ? NEEDLE_OK : refuse("capset", errno, err);
}

/* As libseccomp does, these give 0 or a negative errno value. */
static int add_rules(scmp_filter_ctx filter, uint32_t action, const int *calls, size_t count)
{
    int code = 0;
    for (size_t i = 0; code == 0 && i < count; i++)
        code = seccomp_rule_add(filter, action, calls[i], 0);
    return code;
}

static int add_server_rules(scmp_filter_ctx filter)
{
    int code = add_rules(filter, SCMP_ACT_ALLOW, for_all, NEEDLE__COUNT(for_all));
    if (code == 0)
        code = add_rules(filter, SCMP_ACT_ALLOW, for_the_server, NEEDLE__COUNT(for_the_server));
    if (code == 0) /* its own limits only */
        code = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), 1, SCMP_A0(SCMP_CMP_EQ, 0, 0));
    if (code == 0)
        code = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                                SCMP_A0(SCMP_CMP_MASKED_EQ, NEW_NAMESPACES, 0));
    if (code == 0) /* a filter cannot see the flags of clone3(), and this makes the C library use clone() */
        code = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    return code;
}

static int add_worker_rules(scmp_filter_ctx filter)
{
    const uint32_t deny = SCMP_ACT_ERRNO(EPERM);
    int code = add_rules(filter, deny, for_the_server, NEEDLE__COUNT(for_the_server));
    if (code == 0)
        code =
            seccomp_rule_add(filter, deny, SCMP_SYS(clone), 1, SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0));
    if (code == 0)
        code =
            seccomp_rule_add(filter, deny, SCMP_SYS(tgkill), 1, SCMP_A0(SCMP_CMP_NE, (uint64_t)getpid(), 0));
    return code;
}

static needle_status install(uint32_t otherwise, int (*add)(scmp_filter_ctx), needle_error *err)
{
    scmp_filter_ctx filter = seccomp_init(otherwise);
    int code = filter ? add(filter) : -ENOMEM;
    if (code == 0)
        code = seccomp_load(filter);
    seccomp_release(filter);
    return code == 0 ? NEEDLE_OK : refuse("seccomp", -code, err);
}

needle_status needle__sandbox_enter(needle_error *err)
{
    NEEDLE__TRY(measure(err));
    volunteer_for_oom_killer();
    if (chdir("/") != 0)
        return refuse("chdir", errno, err);
    NEEDLE__TRY(lower_limit(RLIMIT_CORE, 0, 0, err));
    NEEDLE__TRY(lower_limit(RLIMIT_STACK, NEEDLE__SANDBOX_STACK_BYTES, NEEDLE__SANDBOX_STACK_BYTES, err));
    NEEDLE__TRY(drop_capabilities(err));
    return install(SCMP_ACT_ERRNO(EPERM), add_server_rules, err);
}

needle_status needle__sandbox_narrow(needle_error *err)
{
    return install(SCMP_ACT_ALLOW, add_worker_rules, err);
}

/* DuckDB counts the rows that it sorts, groups and joins, but not the values that it computes, so the
 * system's limit is half as much again. RLIMIT_DATA is the close bound. RLIMIT_AS also catches the mappings
 * that it overlooks. */
needle_status needle__sandbox_limit_memory(uint64_t bytes, needle_error *err)
{
    if (bytes > UINT64_MAX / 4)
        return NEEDLE_OK;
    uint64_t heap = bytes + bytes / 2 + SPARE_BYTES;
    uint64_t stacks = base.threads * NEEDLE__SANDBOX_STACK_BYTES;
    uint64_t reserved = base.threads * (ARENA_BYTES + NEEDLE__WIRE_SLOTS_PER_LANE * NEEDLE__WIRE_SLOT_BYTES);
    uint64_t mapped = base.mapped_bytes + heap + stacks + reserved;
    NEEDLE__TRY(lower_limit(RLIMIT_DATA, base.data_bytes + heap, base.data_bytes + heap + stacks, err));
    return lower_limit(RLIMIT_AS, mapped, mapped, err);
}

void needle__sandbox_allow_thread(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        (void)lower_limit(RLIMIT_DATA, limit.rlim_cur + NEEDLE__SANDBOX_STACK_BYTES, limit.rlim_max, NULL);
}
