/* A summary of what a lake's tables call their key columns, which read/key_scope.c checks scopes against. It
 * is computed once after each change of a definition, so a check costs the same however many tables there
 * are. */
#ifndef NEEDLE_LAKE_STATE_KEY_COLUMN_NAMES_H
#define NEEDLE_LAKE_STATE_KEY_COLUMN_NAMES_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The key columns of a set of tables. {0} is the empty set. */
typedef struct {
    bool any;
    bool mixed;
    uint64_t name; /* the hash of the first column's name; `mixed` is set if another name differs */
} needle__key_names;

/* A table is paired if its lookup key is not its packing key. */
typedef struct {
    needle__key_names unpaired, paired;
} needle__key_sets;

typedef struct {
    uint64_t defined_seq; /* see needle__lake_defined_seq() */
    needle__key_sets all;
    needle__key_sets tenant_scoped;
} needle__key_column_names;

typedef struct {
    pthread_mutex_t lock;
    needle__key_column_names latest;
} needle__key_column_names_cache;

#endif
