/* The state of a query, which all files of this folder share.
 *
 * A query has one answer for each key, and the answer holds the key's hits. select.c turns all hits into
 * one list of units in output order, where a unit is a bounded number of rows of one file. decode.c works
 * through that list, and decodes each unit slice by slice into the batch `out`. The bytes come either
 * straight from a local file (local.c), or from a wave: byte ranges that are planned for the next units
 * and fetched together (wave.c). The units of many keys are read together, and copy their rows (sweep.c). */
#ifndef NEEDLE_QUERY_QUERY_INTERNAL_H
#define NEEDLE_QUERY_QUERY_INTERNAL_H

#include <needle/query.h>

#include "index/format/covering_json.h"
#include "index/read/hit.h"
#include "query/cursor/position.h"
#include "query/read/bind.h"
#include "query/read/local.h"
#include "query/read/reader.h"
#include "query/wave_state.h"

/* The hits of one key, and the progress of returning their rows. */
typedef struct needle__answer {
    needle_text text;                     /* as typed; `data` is NULL for a range */
    needle__bytes key;                    /* canonical */
    needle__hits hits;                    /* those that pass min_count, and may pass the time bounds */
    __int128 until_ns;                    /* the earlier of the query's upper time bound and the key's own */
    bool bounded;                         /* the query or the key has a time bound */
    const struct needle__answer *repeats; /* NULL, or the first answer of the same key; see repeats.h */
    uint64_t skip;                        /* rows still to drop after decoding */
    uint64_t quota;                       /* rows still to return */
    uint64_t rows;
    uint64_t files_touched;
    const needle__hit *last_hit;
    needle__traffic traffic;
    bool truncated;
    struct needle__recount *recounts; /* NULL, or a recount for each hit; see recount.h */
    uint64_t hit_rows;                /* the rows of its hits */
    uint64_t judged;                  /* those of which it is known whether they match */
    const needle__position *after;    /* NULL, or where the query's cursor has the key */
    needle__position *reached;        /* NULL, or where a limit has ended the page */
    const needle__hit *reached_hit;   /* the hit of that position, if it lies in a file */
    struct needle__digest *digest;    /* NULL unless its position in a file gets one; see file_position.h */
} needle__answer;

/* A bounded number of rows of one hit. A slice of a unit has this type too. */
typedef struct needle__unit {
    needle__answer *answer;
    const needle__hit *hit;
    const needle__row_range *row_ranges;
    size_t range_count;
    uint64_t rows;
    bool filtered;   /* some of its rows may fail the time bounds or the filter */
    bool ends_group; /* when ordering: no later row sorts before any row so far */
} needle__unit;

/* Rows of the current batch that belong to one answer. */
typedef struct {
    needle__answer *answer;
    size_t rows;
} needle__answer_rows;

/* The state of join.h. */
typedef struct {
    needle__field output; /* the schema of the batches that the caller gets */
    size_t next_answer;   /* each answer before it has rows, or has got its row of nulls */
} needle__join;

/* Where a query's table comes from: an index's snapshot, or a managed lake. */
typedef struct {
    const needle__table *table;
    needle_store *store;
    needle__cache *cache; /* NULL if nothing is cached in memory */
    needle__cache_owner owner;
    bool immutable;      /* the files are our own and never change, so a copy on disk is not stale */
    size_t memory_bytes; /* the memory that the query should stay near; 0 for the defaults */
    void *self;
    void (*release)(void *self);           /* called when the query closes */
    void (*advise)(needle_error *failure); /* NULL, or rewords what a failure tells the caller to do */
    needle_status (*covering)(void *self, const needle__hit *hit, needle__covering_fn visit, void *context,
                              needle_error *err);
    needle__covering_source aggregates; /* for the hits that have covering values */
    /* For a table whose rows are computed, and so has no hits; otherwise NULL. Appends the next of an
     * answer's rows to a batch of the shape's `work`, or sets *ended. It does its own reading. */
    needle_status (*derive)(void *self, needle__answer *answer, needle__column *batch, bool *ended,
                            needle_error *err);
    bool is_view;           /* `derive` will be set */
    size_t group_key_count; /* how many leading columns tell a view's rows apart; 0 if it takes all */
} needle__provider;

/* The head of what rerun.h keeps. */
typedef struct needle__rerun_hook {
    void (*release)(struct needle__rerun_hook *self);
} needle__rerun_hook;

struct needle_query {
    needle__arena arena;
    needle__provider provider;
    needle__control control;
    needle__traffic
        index_traffic; /* reads of an index or of sidecars on a store; they count for the first key */
    needle_query_options options; /* its pointers are not kept */
    uint64_t started_ns;
    needle__rerun_hook *rerun; /* NULL unless the lookup may run again */
    needle_error failure;
    bool failed_plainly; /* its message names no file, so any caller may see it */

    bool by_key;      /* the lookup is by the key, and not by a dimension */
    bool bounded;     /* some key has time bounds */
    bool all_bounded; /* every key has them */
    int64_t unit_ns;  /* the nanoseconds in one unit of the time column */
    __int128 since_ns;
    __int128 until_ns;                 /* the latest of all keys */
    const struct needle__expr *filter; /* NULL if there is no `where` */
    needle__paging paging;
    needle__shape shape;
    struct needle__sieve *sieve; /* NULL, or what must still narrow the units; see sieve.h */
    bool sieved;                 /* all rows of the units match */
    bool covering_asked;         /* covering values must be complete, whatever they cost */
    bool recounting;             /* this query only recounts another's covering values */

    needle__answer *answers;
    size_t answer_count;
    needle__unit *units;
    size_t unit_count;
    size_t unit_capacity;
    struct needle__shared_scan *shared_scan; /* if set, `unit_count` is the end of the claimed units */
    struct needle__sweep *sweep;             /* NULL, or what reads the next units together; see sweep.h */
    bool is_pass;                            /* this query is the pass of another's sweep */

    size_t next_derived; /* the answer that is next, if the provider derives rows */
    size_t next_unit;
    uint64_t unit_done;  /* the rows of `next_unit` that are decoded */
    uint64_t slice_rows; /* the most rows of the next slice; 0 until the unit is begun */
    needle__buf slice_ranges;
    uint64_t rows_left; /* the rows that max_rows still allows */
    bool own_io;        /* decoding may read local files itself */
    bool started;
    bool ended;                        /* it has given all its rows */
    const needle__object *unconfirmed; /* holds the maps that the latest rows were decoded with */
    const needle__hit *refetched;      /* the last hit whose bytes seemed damaged and were fetched again */
    needle__reader *reader;
    struct needle__lookahead *lookahead;      /* NULL, or the next units' rows; see lookahead.h */
    bool lookahead_ended;                     /* it would not pay, or has met a fault */
    struct needle__row_cache_user *row_cache; /* NULL until the row cache is used */
    needle__local_input local;
    needle__read_wave wave;

    const needle__key_source *key_filter; /* NULL unless decoded rows must show their key; see key_filter.h */

    needle__join *join; /* NULL unless batches get positions or rows of nulls */
    needle__column out;
    needle__column ahead; /* a first batch that was read ahead, and its `answer_rows_count` */
    size_t ahead_answer_rows_count;
    needle__column held; /* decoded rows that wait to be filtered or sorted */
    needle__buf matches; /* a byte for each of the first held rows, set if it matches; see filter.h */
    size_t trimmed_rows; /* the first held rows, which are known to lie after the cursor */
    needle__buf picks;   /* uint32 row numbers in `held`, still to be output from `next_pick` on */
    size_t next_pick;
    needle__answer *picks_answer;
    needle__answer_rows *answer_rows; /* divides the rows of `out` among the answers */
    size_t answer_rows_count;
    size_t answer_rows_capacity;
};

/* A goal for forecasts. It plans every file as NEEDLE_PLAN_AUTO plans those on a store. */
enum { NEEDLE__PLAN_AS_REMOTE = 0x4000 };

static inline bool needle__query_has(const needle_query *q, uint64_t flag)
{
    return (q->options.flags & flag) != 0;
}

/* The most threads that may decode. Each has buffers of its own, for which a memory budget has no room. */
static inline size_t needle__query_threads(const needle_query *q)
{
    return q->provider.memory_bytes ? 1 : q->options.threads;
}

/* Every read of a hit's file map stands between these two. The second passes on `st`, unless a map has
 * changed under the reads. */
static inline needle_status needle__query_use_map(needle_query *q, const needle__hit *hit, needle_error *err)
{
    if (q->unconfirmed == hit->map_source)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__object_confirm(q->unconfirmed, NEEDLE_OK, err));
    q->unconfirmed = hit->map_source;
    needle__object_prepare(q->unconfirmed);
    return NEEDLE_OK;
}

static inline needle_status needle__query_leave_map(needle_query *q, needle_status st, needle_error *err)
{
    st = needle__object_confirm(q->unconfirmed, st, err);
    q->unconfirmed = NULL;
    return st;
}

/* The schema of the batches that the caller gets. */
static inline const needle__field *needle__query_output(const needle_query *q)
{
    return q->join ? &q->join->output : &q->shape.output;
}

/* Whether only decoding can show which of a hit's rows match, whatever their times. */
static inline bool needle__query_filters(const needle_query *q, const needle__hit *hit)
{
    return q->filter || (q->key_filter && hit->unconfirmed);
}

/* Whether decoding a unit takes the time column, whether or not it was asked for. */
static inline bool needle__unit_needs_time(const needle_query *q, const needle__unit *unit)
{
    return unit->filtered || q->options.order != NEEDLE_ORDER_STORED;
}

/* Whether a unit's rows could still be returned, or show that the answer is cut short. */
static inline bool needle__unit_wanted(const needle__unit *unit, const needle_query *q)
{
    return !(unit->answer->truncated && (unit->answer->quota == 0 || q->rows_left == 0));
}

/* For assertions: whether a unit or a slice has rows, and its row ranges add up to them. */
static inline bool needle__unit_is_consistent(const needle__unit *unit)
{
    return unit->rows > 0 &&
           unit->rows == needle__row_ranges_rows((needle__row_ranges){unit->row_ranges, unit->range_count});
}

#endif
