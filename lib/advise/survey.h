/* Measuring lookups as a store would serve them: with no cache, and with near byte ranges joined. */
#ifndef NEEDLE_ADVISE_SURVEY_H
#define NEEDLE_ADVISE_SURVEY_H

#include "index/read/snapshot_internal.h"
#include "query/query_internal.h"

/* One lookup for each key. A range of a dimension has one key, whose `data` is NULL. */
typedef struct {
    needle__snapshot *snapshot;
    needle_query_options options;
    const needle_text *keys;
    size_t key_count;
} needle__workload;

/* What a lookup reads, or a sum or a mean of that. */
typedef struct {
    double requests, bytes;
    double files;
    double partitions; /* the distinct Hive folders of those files */
    double found;      /* 1 if there is any such file */
    double rows;
    double lake_units; /* those that included columns do not serve */
} needle__lookup_cost;

/* Hashes the partition of a hit's file. The index lacks a table's hidden partition values, so there the
 * file's folder stands for them. */
uint64_t needle__hit_partition(const needle__snapshot *snapshot, const needle__hit *hit);

/* Draws up to `count` keys of an index into `arena`: those that `needle bench` draws by default. */
needle_status needle__workload_draw(needle__workload *workload, needle_index *index, size_t count,
                                    needle__arena *arena, needle_error *err);

/* Starts the lookup of one key. */
needle_status needle__workload_start(const needle__workload *workload, size_t key, needle_query **out,
                                     needle_error *err);

enum { NEEDLE__SURVEY_KEYS = 1000 }; /* the most that a survey looks at */

typedef struct {
    needle__lookup_cost mean;
    size_t keys;
    bool remote_lake;
    double rows[NEEDLE__SURVEY_KEYS]; /* of each key */
} needle__survey_result;

/* Plans the workload's lookups from the index, and runs some of them if their plans do not tell all. */
needle_status needle__survey(const needle__workload *workload, needle__survey_result *out, needle_error *err);

#endif
