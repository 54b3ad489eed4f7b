/* A position says which rows of a key earlier pages have passed. A cursor holds one for each key.
 *
 * In a sorted result a position is a time, which no rewriting of files changes. Rows of equal time form a
 * tie, and a page may end inside one. A file and a row number would not say which of the tie's rows have
 * passed once the files are compacted, so the position lists the hashes of their values instead. Rows that
 * are equal in every returned column cannot be told apart, and are only counted.
 *
 * That list must not grow without end. So a query that continues from a cursor orders a long tie by hash,
 * and then one hash, the floor, stands for all below it. Any other tie keeps its stored order.
 *
 * In stored order a position is a row of a file, with the files that have passed whole. Compaction would
 * void it, so while few rows have passed it also lists their hashes, as its history. If one of its files is
 * gone, paging starts again and leaves those rows out.
 *
 * However many rows have passed, it holds their number and a digest of their values. Without a history,
 * paging replays that many rows from the start. If they have the same digest, they are the same rows, as they
 * are after any rewrite that moves no row across the position. Otherwise the cursor has expired. */
#ifndef NEEDLE_QUERY_CURSOR_POSITION_H
#define NEEDLE_QUERY_CURSOR_POSITION_H

#include "query/cursor/marks.h"

enum { NEEDLE__MOST_MARKED_ROWS = 512 }; /* of a tie that is not long, or of a history */

typedef struct {
    __int128 ns; /* 0 for a null */
    bool null;
} needle__row_time;

/* These numbers are in cursors, so they never change. */
typedef enum {
    NEEDLE__AT_START,
    NEEDLE__AT_END,
    NEEDLE__PAST_TIME, /* all rows up to and including a time have passed */
    NEEDLE__IN_TIE,
    NEEDLE__IN_FILE
} needle__position_kind;

typedef struct {
    needle__position_kind kind;
    needle__row_time time;
    uint64_t floor;        /* in a tie: all rows with a lower hash have passed */
    needle__marks marks;   /* the rows of the tie, or the whole files, that have passed */
    uint64_t file;         /* the hash of the file of the last row that has passed; 0 for none */
    uint64_t row;          /* the number of that row, disguised, because it counts other tenants' rows too */
    needle__marks history; /* in a file: all rows that have passed, or none if they are too many */
    needle__marks ahead;   /* in a file: the rows that have passed although they lie after `row` */
    uint64_t rows_ahead;   /* their number, or that of the rows to replay, with those of the offset */
    uint64_t returned;     /* in a file: how many rows `digest` stands for; 0 if it is not known */
    uint64_t digest;
} needle__position;

/* What the positions of one query have in common. */
typedef struct {
    bool on;              /* the query has a cursor, or a limit that may make it give one */
    bool continued;       /* it has a cursor */
    uint64_t fingerprint; /* of the options that decide its rows and their order, but for the keys */
    uint64_t offset;      /* of the first page */
    uint64_t hashed;      /* how many leading columns of the first page the hash of a row takes in */
    uint64_t digested;    /* the most rows that this page adds to digests */
    uint32_t columns;     /* a digest of those columns */
} needle__paging;

#endif
