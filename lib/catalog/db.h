/* The interface of one connection to SQLite (sqlite.c) or Postgres (postgres.c). Both run the same SQL, in
 * which parameters are written $1, $2 and so on. */
#ifndef NEEDLE_CATALOG_DB_H
#define NEEDLE_CATALOG_DB_H

#include "base/bytes.h"
#include "base/control.h"

enum { NEEDLE__DB_MAX_VALUES = 32 };

typedef enum { NEEDLE__DB_NULL, NEEDLE__DB_INT, NEEDLE__DB_TEXT, NEEDLE__DB_BLOB } needle__db_type;

/* A parameter, or one value of a result row. In a result, text ends in a NUL, and the members that the type
 * does not use are 0. */
typedef struct {
    needle__db_type type;
    int64_t number;
    needle__bytes bytes;
} needle__db_value;

static inline needle__db_value needle__db_int(int64_t number)
{
    return (needle__db_value){.type = NEEDLE__DB_INT, .number = number};
}

static inline needle__db_value needle__db_text(const char *text)
{
    return text ? (needle__db_value){NEEDLE__DB_TEXT, 0, {(const uint8_t *)text, strlen(text)}}
                : (needle__db_value){0};
}

static inline needle__db_value needle__db_blob(const void *data, size_t size)
{
    return (needle__db_value){NEEDLE__DB_BLOB, 0, {size ? data : (const uint8_t *)"", size}};
}

static inline const char *needle__db_string(needle__db_value value)
{
    return (const char *)value.bytes.next;
}

/* Receives one result row, which is valid only during the call. The callback must not use the connection. */
typedef needle_status (*needle__row_fn)(void *context, const needle__db_value *row, needle_error *err);

typedef struct {
    const char *sql; /* in static storage: its address names the prepared statement */
    const needle__db_value *values;
    size_t value_count;
    needle__row_fn row; /* may be NULL */
    void *context;
} needle__statement;

typedef struct needle__db {
    bool postgres;
    bool broken;         /* the connection must be closed */
    bool transient;      /* the last failure may pass if the transaction is run again */
    bool commit_begun;   /* set by needle__commit_begin() */
    uint64_t rows;       /* how many rows the last statement returned or changed */
    uint64_t expires_ns; /* the connection is not used after this time; 0 sets no limit */
    const needle__control *control;
    /* If this is set, the Postgres back end calls it with a statement's context, after sending the statement
     * and before waiting for the reply. */
    void (*meanwhile)(void *context);
    struct needle__db *next_idle;
    needle_status (*execute)(struct needle__db *db, const needle__statement *statement, needle_error *err);
    /* Runs statements that have no parameters or results. COMMIT fails if the transaction was rolled back
     * instead. */
    needle_status (*script)(struct needle__db *db, const char *sql, needle_error *err);
    void (*close)(struct needle__db *db);
} needle__db;

#define NEEDLE__DB_VALUES(...)               \
    (const needle__db_value[]){__VA_ARGS__}, \
        sizeof((const needle__db_value[]){__VA_ARGS__}) / sizeof(needle__db_value)

/* Run a statement that has at least one parameter. */
#define needle__db_query(db, err, sql, row, context, ...) \
    (db)->execute((db), &(needle__statement){(sql), NEEDLE__DB_VALUES(__VA_ARGS__), (row), (context)}, (err))
#define needle__db_exec(db, err, sql, ...) needle__db_query(db, err, sql, NULL, NULL, __VA_ARGS__)

/* A needle__row_fn that stores a row's first value in an int64_t. */
needle_status needle__db_read_int(void *context, const needle__db_value *row, needle_error *err);

/* This file lies beside a SQLite catalog. Writers lock it, and it holds the sequence number of the last
 * commit that was begun. */
#define NEEDLE__HEAD_FILE "catalog.head"

needle_status needle__sqlite_connect(const char *path, bool create, needle__db **out, needle_error *err);

/* No error shows the URI, which may hold a password. */
needle_status needle__postgres_connect(const char *uri, needle__db **out, const needle__control *control,
                                       needle_error *err);

/* A statement that has parameters, and whose rows nobody reads yet. */
#define NEEDLE__STATEMENT(sql, ...) (&(needle__statement){(sql), NEEDLE__DB_VALUES(__VA_ARGS__), NULL, NULL})

/* An integer parameter of any integer type. */
#define NEEDLE__SQL_INT(number) needle__db_int((int64_t)(number))

#endif
