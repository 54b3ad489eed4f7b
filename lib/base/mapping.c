#include "base/mapping.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include <needle/core.h>

#include "base/memory.h"

/* A signal handler walks the list of all records with no lock, so a record is reused but never freed. */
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
static size_t page_size;

static bool replace_by_zeros(needle__mapping *m, size_t offset)
{
    atomic_store(&m->lost, true);
    return mmap(atomic_load(&m->base) + offset, atomic_load(&m->size) - offset, PROT_READ,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

int needle_mend_fault(const void *address)
{
    int saved = errno;
    bool mended = false;
    for (needle__mapping *m = atomic_load(&all); m && !mended; m = m->next) {
        uint8_t *base = atomic_load(&m->base);
        size_t offset = (uintptr_t)address - (uintptr_t)base;
        if (base && offset < atomic_load(&m->size) && base == atomic_load(&m->base))
            mended = replace_by_zeros(m, offset - offset % page_size);
    }
    errno = saved;
    return mended;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void set_up(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    pthread_atfork(take_lock, drop_lock, drop_lock);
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
    pthread_once(&once, set_up);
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

void needle__mapping_abandon(needle__mapping *m)
{
    replace_by_zeros(m, 0);
}

bool needle__mapping_is_lost(const needle__mapping *m)
{
    return atomic_load(&m->lost);
}
