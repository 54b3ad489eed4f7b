#include "catalog/connection_pool.h"

#include <assert.h>
#include <time.h>

#include "base/system.h"
#include "catalog/handle.h"

enum { MOST_CONNECTIONS = 16, POLL_MS = 100 };

void needle__connection_pool_give_back(needle__catalog *catalog, needle__db *db)
{
    bool keep = db && !db->broken;
    if (db && !keep)
        db->close(db);
    pthread_mutex_lock(&catalog->lock);
    if (keep) {
        db->next_idle = catalog->idle;
        catalog->idle = db;
    }
    assert(catalog->busy > 0 && catalog->busy <= catalog->connections);
    catalog->connections -= !keep;
    catalog->busy--;
    pthread_cond_signal(&catalog->freed);
    pthread_mutex_unlock(&catalog->lock);
}

/* The caller holds the pool's lock. */
static void await_free(needle__catalog *catalog)
{
    uint64_t until = needle__monotonic_ns() + (uint64_t)POLL_MS * 1000000;
    struct timespec when = {(time_t)(until / 1000000000), (long)(until % 1000000000)};
    pthread_cond_clockwait(&catalog->freed, &catalog->lock, CLOCK_MONOTONIC, &when);
}

needle_status needle__connection_pool_take(needle__catalog *catalog, needle__db **out,
                                           const needle__control *control, needle_error *err)
{
    pthread_mutex_lock(&catalog->lock);
    while (catalog->busy == MOST_CONNECTIONS) {
        await_free(catalog);
        pthread_mutex_unlock(&catalog->lock);
        NEEDLE__TRY(needle__control_check(control, err));
        pthread_mutex_lock(&catalog->lock);
    }
    catalog->busy++;
    assert(catalog->busy <= MOST_CONNECTIONS);
    *out = catalog->idle;
    if (*out)
        catalog->idle = (*out)->next_idle;
    else
        catalog->connections++;
    pthread_mutex_unlock(&catalog->lock);
    if (*out && ((*out)->expires_ns == 0 || needle__monotonic_ns() < (*out)->expires_ns))
        return NEEDLE_OK;
    if (*out)
        (*out)->close(*out);

    needle_status st = catalog->folder ? needle__sqlite_connect(catalog->address, catalog->creating, out, err)
                                       : needle__postgres_connect(catalog->address, out, control, err);
    if (st != NEEDLE_OK)
        needle__connection_pool_give_back(catalog, NULL);
    return st;
}

void needle__connection_pool_close_idle(needle__catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    needle__db *db = catalog->idle;
    catalog->idle = NULL;
    catalog->connections = catalog->busy;
    pthread_mutex_unlock(&catalog->lock);
    for (needle__db *next; db; db = next) {
        next = db->next_idle;
        db->close(db);
    }
}

needle__connection_pool_load needle__connection_pool_measure(needle__catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    needle__connection_pool_load load = {catalog->commits, catalog->conflicts, catalog->connections,
                                         catalog->busy, MOST_CONNECTIONS};
    pthread_mutex_unlock(&catalog->lock);
    return load;
}

bool needle__connection_pool_can_overlap(needle__catalog *catalog)
{
    if (catalog->folder)
        return false;
    needle__connection_pool_load load = needle__connection_pool_measure(catalog);
    return load.busy < load.most_connections / 2;
}
