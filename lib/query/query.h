/* A lookup in progress.
 *
 * Each key has an answer. select.c turns the answers' hits into one list of units, in output order: a unit is
 * a bounded number of rows of one file. decode.c works through the list, into the batch `out`. Its bytes
 * come either straight from a local file (local.c), or from a wave of ranges that were planned for the next
 * units and fetched together (wave.c). */
#ifndef NEEDLE_QUERY_QUERY_H
#define NEEDLE_QUERY_QUERY_H

#include <needle/query.h>

#include "column/arrow.h"
#include "index/format/settings.h"
#include "index/read/snapshot.h"
#include "query/bind.h"
#include "query/local.h"
#include "query/reader.h"
#include "query/shared_scan.h"
#include "query/wave.h"

typedef struct {
    needle_text text;  /* as typed; `data` is NULL for a range */
    needle__bytes key; /* canonical */
    needle__hits hits; /* those that pass min_count, and may pass the time bounds */
    uint64_t skip;     /* rows still to drop after decoding */
    uint64_t quota;    /* rows still to return */
    uint64_t rows;
    uint64_t files_touched;
    const needle__hit *last_hit;
    needle__traffic traffic;
    bool truncated;
    struct needle__recount *recounts; /* NULL, or one for each hit: see recount.h */
} needle__answer;

typedef struct needle__unit {
    needle__answer *answer;
    const needle__hit *hit;
    const needle__row_range *row_ranges;
    size_t range_count;
    uint64_t rows;
    bool filtered;   /* some of its rows may fail the time bounds */
    bool ends_group; /* when ordering: no later row sorts before any row so far */
} needle__unit;

/* Rows of the current batch that belong to one answer. */
typedef struct {
    needle__answer *answer;
    size_t rows;
} needle__answer_rows;

/* Where a query's table comes from: an index's snapshot, or a managed lake. */
typedef struct {
    const needle__table *table;
    needle_store *store;
    needle__cache *cache; /* NULL: none */
    bool immutable;       /* the files are our own and never change, so a copy on disk is not stale */
    size_t memory_bytes;  /* to stay near; 0: the defaults */
    void *self;
    void (*release)(void *self);           /* when the query closes */
    void (*advise)(needle_error *failure); /* NULL, or rewords what a failure tells the caller to do */
    needle_status (*covering)(void *self, const needle__hit *hit, needle__covering_fn visit, void *context,
                              needle_error *err);
    needle__covering_source aggregates; /* for the hits that have covering values */
    /* For a table whose rows are computed, and so has no hits; otherwise NULL. Appends the next of an
     * answer's rows to a batch of the shape's `work`, or sets *ended. It does its own reading. */
    needle_status (*derive)(void *self, needle__answer *answer, needle__column *batch, bool *ended,
                            needle_error *err);
} needle__provider;

struct needle_query {
    needle__arena arena;
    needle__provider provider;
    needle__control control;
    needle_query_options options; /* its pointers are not kept */
    uint64_t started_ns;
    needle_error failure;
    bool failed_plainly; /* its message names no file, so any caller may see it */

    bool by_key; /* not by a dimension */
    bool bounded;
    int64_t unit_ns; /* of the time column */
    __int128 since_ns;
    __int128 until_ns;
    needle__shape shape;

    needle__answer *answers;
    size_t answer_count;
    needle__unit *units;
    size_t unit_count;
    size_t unit_capacity;
    needle__shared_scan *shared_scan; /* if set, `unit_count` is only where this query's turn ends */

    size_t next_derived; /* the answer, where the provider derives rows */
    size_t next_unit;
    uint64_t unit_done;  /* rows of that unit */
    uint64_t slice_rows; /* to decode next; 0 until the unit is begun */
    needle__buf slice_ranges;
    uint64_t rows_left; /* of max_rows */
    bool own_io;        /* decoding may read local files itself */
    bool started;
    const needle__object *unconfirmed; /* holds the maps that the latest rows were decoded with */
    const needle__hit *refetched;      /* the last whose bytes seemed damaged, and were asked for again */
    needle__reader *reader;
    needle__local_input local;
    needle__read_wave wave;

    needle__column out;
    needle__column ahead; /* a first batch that was read ahead, and its `answer_rows_count` */
    size_t ahead_answer_rows_count;
    needle__column held; /* decoded rows that wait to be filtered or sorted */
    needle__buf picks;   /* uint32 rows of `held` that are still to be output, from `next_pick` on */
    size_t next_pick;
    needle__answer *picks_answer;
    needle__answer_rows *answer_rows;
    size_t answer_rows_count;
    size_t answer_rows_capacity;
};

static inline bool needle__query_has(const needle_query *q, uint64_t flag)
{
    return (q->options.flags & flag) != 0;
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

/* A query is made in three steps. After the first the caller sets `provider`; after the second, each answer's
 * hits. The third takes how that went, which the caller has described in `q->failure`, and hands the query
 * over or closes it. With `keys` NULL there is one answer, which has no key. */
needle_status needle__query_new(const needle_query_options *opts, needle_query **out, needle_error *err);
needle_status needle__query_prepare(needle_query *q, const needle__dimension *dimension,
                                    const needle_text *keys, size_t key_count, needle_error *err);
needle_status needle__query_launch(needle_query *q, needle_status st, needle_query **out, needle_error *err);

/* needle_index_lookup() on one state of the index, to which the query takes a reference of its own. */
needle_status needle__snapshot_lookup(needle__snapshot *snapshot, const needle_text *keys, size_t key_count,
                                      const needle_query_options *opts, needle_query **out,
                                      needle_error *err);

needle_status needle__query_check_keys(const needle_text *keys, size_t key_count, needle_error *err);

/* Gives the canonical form of a key, or of a dimension's value, in the query's arena. */
needle_status needle__query_parse_key(needle_query *q, const needle__field *const *parts, size_t part_count,
                                      needle_text text, needle__bytes *out, needle_error *err);

/* Whether rows with times within these milliseconds may pass the query's time bounds. */
bool needle__query_may_match(const needle_query *q, int64_t min_ms, int64_t max_ms);

/* Whether the index shows that all of a hit's rows pass them, and whether one decoded row does. */
bool needle__query_all_match(const needle_query *q, const needle__hit *hit);
bool needle__order_within_bounds(const needle_query *q, const needle__column *times, size_t row);

/* Makes the units. */
needle_status needle__query_select(needle_query *q, needle_error *err);

/* How many rows to decode at once: first in a unit, and once the size of a row is known. */
uint64_t needle__slice_first_rows(needle_query *q, const needle__unit *unit);
uint64_t needle__slice_rows(const needle_query *q, uint64_t row_bytes);

/* Describes up to `rows` of a unit's rows after the first `skip`. The piece lasts until the next call. */
needle_status needle__slice_cut(needle_query *q, const needle__unit *unit, uint64_t skip, uint64_t rows,
                                needle__unit *slice, needle_error *err);

/* The query's rows; closing them closes it. */
needle__batches needle__query_batches(needle_query *q);

/* Fills `out` and `answer_rows` with the next batch, or leaves them empty at the end. NEEDLE__NEED_MORE if it
 * has to wait for a wave. */
needle_status needle__query_decode(needle_query *q, needle_error *err);

/* Likewise, but it reads whatever it needs. */
needle_status needle__query_advance(needle_query *q, needle_error *err);

/* Reads the first batch now, if the result is small, and sets it aside for the first call of those two. */
needle_status needle__query_read_ahead(needle_query *q, needle_error *err);

/* Appends to `picks` the rows of `held` that pass the time bounds, in the order asked for. */
needle_status needle__order_pick(needle_query *q, needle_error *err);

/* Every public stage runs between these two. The first repeats an earlier failure. The second records one,
 * which the stage has described in `q->failure`, and hands it to the caller. */
needle_status needle__query_enter(needle_query *q, needle_error *err);
needle_status needle__query_leave(needle_query *q, needle_status st, needle_error *err);

/* A report is a frame around one object for each answer. `rows` go between an object's head and its tail. */
void needle__report_begin(const needle_query *q, needle__buf *out);
void needle__report_head(const needle_query *q, const needle__answer *answer, needle__buf *out);
needle_status needle__report_tail(needle_query *q, needle__answer *answer, needle__buf *out,
                                  needle_error *err);
void needle__report_end(const needle_query *q, needle__buf *out);

/* Leaves a stage that wrote a report: hands `json` over if `st` is NEEDLE_OK, and releases it otherwise. */
needle_status needle__report_finish(needle_query *q, needle_status st, needle__buf *json, char **report,
                                    needle_error *err);

/* Appends a member that names a file, with no secret of its URL. */
void needle__report_file(const char *name, const char *uri, needle__buf *out);

#endif
