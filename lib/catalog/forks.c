#include "catalog/forks.h"

#include <pthread.h>

#include "catalog/connection_pool.h"
#include "catalog/handle.h"

/* A fork, which writes, goes before later transactions, which read; none of those starts another. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER; /* taken while holding the gate */
static needle__catalog *watched;
static bool installed;

void needle__forks_hold(void)
{
    pthread_rwlock_rdlock(&gate);
}

void needle__forks_allow(void)
{
    pthread_rwlock_unlock(&gate);
}

static void before_fork(void)
{
    pthread_rwlock_wrlock(&gate);
    for (needle__catalog *catalog = watched; catalog; catalog = catalog->next_watched)
        needle__connection_pool_close_idle(catalog);
}

/* The child's thread has another id, so it could not unlock the gate. */
static void in_child(void)
{
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static void install(void)
{
    installed = pthread_atfork(before_fork, needle__forks_allow, in_child) == 0;
}

needle_status needle__forks_watch(needle__catalog *catalog, needle_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    if (!installed)
        return needle__no_memory(err);
    needle__forks_hold();
    pthread_mutex_lock(&list_lock);
    catalog->next_watched = watched;
    watched = catalog;
    pthread_mutex_unlock(&list_lock);
    needle__forks_allow();
    return NEEDLE_OK;
}

void needle__forks_forget(needle__catalog *catalog)
{
    needle__forks_hold();
    pthread_mutex_lock(&list_lock);
    needle__catalog **link = &watched;
    while (*link && *link != catalog)
        link = &(*link)->next_watched;
    if (*link)
        *link = catalog->next_watched;
    pthread_mutex_unlock(&list_lock);
    needle__connection_pool_close_idle(catalog);
    needle__forks_allow();
}
