#include "base/mapping.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

/* The handler walks the list of all records with no lock, so a record is reused but never freed. */
struct needle__mapping {
    _Atomic(uint8_t *) base; /* NULL while the record is spare */
    atomic_size_t size;
    atomic_bool lost;
    needle__mapping *next;
    needle__mapping *next_spare;
};

static _Atomic(needle__mapping *) all;
static needle__mapping *spare;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `spare`, and additions to `all` */
static struct sigaction previous;
static size_t page_size;

static bool replace_by_zeros(uintptr_t address)
{
    for (needle__mapping *m = atomic_load(&all); m; m = m->next) {
        uint8_t *base = atomic_load(&m->base);
        size_t size = atomic_load(&m->size), offset = address - (uintptr_t)base;
        if (!base || offset >= size || base != atomic_load(&m->base))
            continue;
        atomic_store(&m->lost, true);
        offset -= offset % page_size;
        return mmap(base + offset, size - offset, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
                    0) != MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    int saved = errno;
    bool is_fault = info->si_code > 0;
    bool mended = is_fault && replace_by_zeros((uintptr_t)info->si_addr);
    errno = saved;
    if (mended || (previous.sa_handler == SIG_IGN && !is_fault))
        return;
    if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(number, info, context);
    } else {
        previous.sa_handler(number);
    }
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    pthread_atfork(take_lock, drop_lock, drop_lock);
    sigaction(SIGBUS, &action, &previous);
}

static needle__mapping *take_record(void)
{
    take_lock();
    needle__mapping *m = spare;
    if (m) {
        spare = m->next_spare;
    } else if ((m = needle__calloc(1, sizeof *m))) {
        m->next = atomic_load(&all);
        atomic_store(&all, m);
    }
    drop_lock();
    return m;
}

needle__mapping *needle__mapping_open(int fd, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    void *base = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return NULL;
    needle__mapping *m = take_record();
    if (!m) {
        munmap(base, size);
        errno = ENOMEM;
        return NULL;
    }
    atomic_store(&m->lost, false);
    atomic_store(&m->size, size);
    atomic_store(&m->base, base);
    return m;
}

void needle__mapping_close(needle__mapping *m)
{
    if (!m)
        return;
    munmap(atomic_exchange(&m->base, NULL), atomic_load(&m->size));
    take_lock();
    m->next_spare = spare;
    spare = m;
    drop_lock();
}

const uint8_t *needle__mapping_base(const needle__mapping *m)
{
    return atomic_load(&m->base);
}

bool needle__mapping_is_lost(const needle__mapping *m)
{
    return atomic_load(&m->lost);
}
