/* The values of the daemon's settings. settings_table.h loads them. */
#ifndef NEEDLE_DAEMON_CONFIG_SETTINGS_H
#define NEEDLE_DAEMON_CONFIG_SETTINGS_H

#include <jansson.h>
#include <stdio.h>

#include <needle/follow.h>

#include "support/fail.h"

#define DEFAULT_TABLE "default"

typedef struct {
    char *name;
    char *path;
    char *mirror_dir;
    uint64_t cache_mb;
    bool full_index;

    bool follow;
    bool whole_keys;
    /* What the role indexer opens a follower with. Its `spec` and `table` are left NULL, since this struct
     * moves. */
    needle_follow_options following;
    needle_index_spec spec;
    needle_iceberg_table table;
    uint64_t memory_mb;
    uint64_t max_lag_ms; /* 0: any */
} index_settings;

static inline bool index_has_table(const index_settings *index)
{
    return index->table.location || index->table.table_name;
}

/* Whether the file says what the index holds, so that it can be built. */
static inline bool index_is_declared(const index_settings *index)
{
    return index->following.data_count > 0 || index_has_table(index);
}

/* Text is NULL where it is not set. Durations are given in seconds and held in milliseconds. */
typedef struct {
    char *config;
    bool check;
    bool help;
    bool version;

    index_settings index;    /* served as DEFAULT_TABLE; also the defaults of those below */
    index_settings *indexes; /* after settings_load(), all that are served */
    size_t index_count;
    uint64_t poll_ms;

    char *lake;
    char *store;
    uint64_t max_staleness_ms;
    char *roles;          /* NULL: all of them */
    json_t *declarations; /* a list: each has a `spec`, its `place`, and if logical, its `namespace` */
    struct topic *topics;
    size_t topic_count;
    uint64_t upkeep_ms;
    uint64_t compact_memory_mb;
    uint64_t views_memory_mb;
    uint64_t gc_grace_secs;
    uint64_t gc_upload_secs;
    uint64_t gc_cursor_secs;

    char *bind;
    char *metrics_listen;
    char *tls_cert;
    char *tls_key;
    bool insecure;
    char *allowed_hosts;
    char *cors_origins;
    bool access_log;

    char *token;
    char *jwt_secret;
    char *jwt_public_key;
    char *jwt_jwks;
    uint64_t jwt_refresh_secs;
    char *jwt_key_claim;
    char *jwt_namespace_claim;
    char *jwt_tables_claim;
    char *jwt_scope_claim;
    char *jwt_read_scope;
    char *jwt_write_scope;
    char *jwt_issuer;
    char *jwt_audience;
    uint64_t jwt_leeway_secs;

    char *sql_engine;
    uint64_t sql_workers;
    uint64_t sql_memory_mb;
    uint64_t sql_result_mb;

    uint64_t tenant_workers; /* these three: 0 is half of what there is */
    uint64_t tenant_sql_workers;
    uint64_t tenant_connections;
    uint64_t tenant_lookups_per_sec; /* these two: 0 is no limit */
    uint64_t tenant_ingest_bytes_per_sec;
    uint64_t max_tenants;

    uint64_t workers;
    uint64_t threads; /* 0: the idle cores */
    uint64_t max_queue;
    uint64_t max_connections;
    uint64_t max_limit;
    uint64_t max_keys;
    uint64_t max_body_bytes;
    uint64_t max_ingest_bytes;
    uint64_t ingest_memory_mb;
    uint64_t max_header_bytes;
    uint64_t reply_memory_mb;
    uint64_t queue_timeout_ms;
    uint64_t query_timeout_ms;
    uint64_t client_timeout_ms;
    uint64_t idle_timeout_ms;
    uint64_t drain_ms;
} settings;

#endif
