/* The part of DuckDB's C API that we use. Versions 1.5 and 2 have all of it. The library is loaded at run
 * time, and its packages have no header, so the types are declared here as its ABI has them. */
#ifndef NEEDLE_SQL_WORKER_LIBRARY_H
#define NEEDLE_SQL_WORKER_LIBRARY_H

#include <stdbool.h>

#include "base/error.h"

typedef struct duck_config duck_config;
typedef struct duck_database duck_database;
typedef struct duck_connection duck_connection;
typedef struct duck_tasks duck_tasks;
typedef struct duck_parsed duck_parsed;
typedef struct duck_replacement duck_replacement;
typedef struct duck_statement duck_statement;
typedef struct duck_chunk duck_chunk;
typedef struct duck_vector duck_vector;
typedef struct duck_type duck_type;
typedef struct duck_value duck_value;
typedef struct duck_function duck_function;
typedef struct duck_scalar duck_scalar;
typedef struct duck_bind duck_bind;
typedef struct duck_init duck_init;
typedef struct duck_call duck_call;

/* clang-format off */
typedef enum {
    DUCK_BOOLEAN = 1, DUCK_TINYINT = 2, DUCK_SMALLINT = 3, DUCK_INTEGER = 4, DUCK_BIGINT = 5, DUCK_UTINYINT = 6,
    DUCK_USMALLINT = 7, DUCK_UINTEGER = 8, DUCK_UBIGINT = 9, DUCK_FLOAT = 10, DUCK_DOUBLE = 11,
    DUCK_TIMESTAMP = 12, DUCK_DATE = 13, DUCK_TIME = 14, DUCK_INTERVAL = 15, DUCK_HUGEINT = 16,
    DUCK_VARCHAR = 17, DUCK_BLOB = 18, DUCK_DECIMAL = 19, DUCK_TIMESTAMP_S = 20, DUCK_TIMESTAMP_MS = 21,
    DUCK_TIMESTAMP_NS = 22, DUCK_ENUM = 23, DUCK_LIST = 24, DUCK_STRUCT = 25, DUCK_MAP = 26, DUCK_UUID = 27,
    DUCK_TIMESTAMP_TZ = 31, DUCK_UHUGEINT = 32, DUCK_ARRAY = 33, DUCK_ANY = 34, DUCK_BIGNUM = 35,
    DUCK_NULL = 36, DUCK_TIME_NS = 39, DUCK_TIMESTAMP_TZ_NS = 42
} duck_type_id;
/* clang-format on */

enum { DUCK_MOST_DIGITS = 38, DUCK_INLINE_BYTES = 12, DUCK_SELECT_STATEMENT = 1 };

typedef struct {
    uint64_t lower, upper;
} duck_int128;

typedef struct {
    uint8_t precision, scale;
    duck_int128 value;
} duck_decimal;

typedef struct {
    int32_t months, days;
    int64_t micros;
} duck_interval;

typedef struct {
    uint64_t offset, length;
} duck_list;

typedef struct {
    uint8_t *data;
    uint64_t size;
} duck_blob;

/* A BIGNUM is a string: a header of its size with the top bit set, and then its magnitude. Both are
 * big-endian, and a negative number has every bit inverted. */
enum { DUCK_BIGNUM_HEADER = 3 };

/* Up to DUCK_INLINE_BYTES stand in place, padded with zeros, from `prefix` on. */
typedef struct {
    uint32_t length;
    char prefix[4];
    const uint8_t *data;
} duck_string;

typedef struct {
    uint64_t unused[5];
    void *internal;
} duck_result;

/* What returns an int gives 0 for success. */
/* clang-format off */
#define NEEDLE__DUCKDB_FUNCTIONS(X) \
    X(const char *, library_version, (void)) \
    X(void, free, (void *)) \
    X(uint64_t, vector_size, (void)) \
    X(int, create_config, (duck_config **)) \
    X(int, set_config, (duck_config *, const char *, const char *)) \
    X(void, destroy_config, (duck_config **)) \
    X(int, open_ext, (const char *, duck_database **, duck_config *, char **)) \
    X(int, connect, (duck_database *, duck_connection **)) \
    X(void, disconnect, (duck_connection **)) \
    X(duck_tasks *, create_task_state, (duck_database *)) \
    X(void, execute_tasks_state, (duck_tasks *)) \
    X(int, query, (duck_connection *, const char *, duck_result *)) \
    X(int, prepare, (duck_connection *, const char *, duck_statement **)) \
    X(uint64_t, extract_statements, (duck_connection *, const char *, duck_parsed **)) \
    X(const char *, extract_statements_error, (duck_parsed *)) \
    X(int, prepare_extracted_statement, (duck_connection *, duck_parsed *, uint64_t, duck_statement **)) \
    X(void, destroy_extracted, (duck_parsed **)) \
    X(int, prepared_statement_type, (duck_statement *)) \
    X(const char *, prepare_error, (duck_statement *)) \
    X(void, destroy_prepare, (duck_statement **)) \
    X(uint64_t, nparams, (duck_statement *)) \
    X(int, bind_parameter_index, (duck_statement *, uint64_t *, const char *)) \
    X(int, bind_value, (duck_statement *, uint64_t, duck_value *)) \
    X(int, execute_prepared_streaming, (duck_statement *, duck_result *)) \
    X(const char *, result_error, (duck_result *)) \
    X(void, destroy_result, (duck_result *)) \
    X(uint64_t, column_count, (duck_result *)) \
    X(const char *, column_name, (duck_result *, uint64_t)) \
    X(duck_type *, column_logical_type, (duck_result *, uint64_t)) \
    X(duck_chunk *, fetch_chunk, (duck_result)) \
    X(void, destroy_data_chunk, (duck_chunk **)) \
    X(uint64_t, data_chunk_get_size, (duck_chunk *)) \
    X(void, data_chunk_set_size, (duck_chunk *, uint64_t)) \
    X(duck_vector *, data_chunk_get_vector, (duck_chunk *, uint64_t)) \
    X(void *, vector_get_data, (duck_vector *)) \
    X(uint64_t *, vector_get_validity, (duck_vector *)) \
    X(void, vector_ensure_validity_writable, (duck_vector *)) \
    X(void, vector_assign_string_element_len, (duck_vector *, uint64_t, const char *, uint64_t)) \
    X(duck_vector *, list_vector_get_child, (duck_vector *)) \
    X(int, list_vector_reserve, (duck_vector *, uint64_t)) \
    X(int, list_vector_set_size, (duck_vector *, uint64_t)) \
    X(duck_vector *, struct_vector_get_child, (duck_vector *, uint64_t)) \
    X(duck_vector *, array_vector_get_child, (duck_vector *)) \
    X(duck_type *, create_logical_type, (duck_type_id)) \
    X(duck_type *, create_decimal_type, (uint8_t, uint8_t)) \
    X(duck_type *, create_list_type, (duck_type *)) \
    X(duck_type *, create_map_type, (duck_type *, duck_type *)) \
    X(duck_type *, create_struct_type, (duck_type **, const char **, uint64_t)) \
    X(void, destroy_logical_type, (duck_type **)) \
    X(void, logical_type_set_alias, (duck_type *, const char *)) \
    X(char *, logical_type_get_alias, (duck_type *)) \
    X(duck_type_id, get_type_id, (duck_type *)) \
    X(uint8_t, decimal_width, (duck_type *)) \
    X(uint8_t, decimal_scale, (duck_type *)) \
    X(uint32_t, enum_dictionary_size, (duck_type *)) \
    X(char *, enum_dictionary_value, (duck_type *, uint64_t)) \
    X(duck_type *, list_type_child_type, (duck_type *)) \
    X(duck_type *, array_type_child_type, (duck_type *)) \
    X(uint64_t, array_type_array_size, (duck_type *)) \
    X(uint64_t, struct_type_child_count, (duck_type *)) \
    X(char *, struct_type_child_name, (duck_type *, uint64_t)) \
    X(duck_type *, struct_type_child_type, (duck_type *, uint64_t)) \
    X(duck_value *, create_null_value, (void)) \
    X(duck_value *, create_bool, (bool)) \
    X(duck_value *, create_int32, (int32_t)) \
    X(duck_value *, create_int64, (int64_t)) \
    X(duck_value *, create_float, (float)) \
    X(duck_value *, create_double, (double)) \
    X(duck_value *, create_decimal, (duck_decimal)) \
    X(duck_value *, create_date, (int32_t)) \
    X(duck_value *, create_timestamp_tz, (int64_t)) \
    X(duck_value *, create_interval, (duck_interval)) \
    X(duck_value *, create_uuid, (duck_int128)) \
    X(duck_value *, create_blob, (const uint8_t *, uint64_t)) \
    X(duck_value *, create_varchar_length, (const char *, uint64_t)) \
    X(void, destroy_value, (duck_value **)) \
    X(int64_t, get_int64, (duck_value *)) \
    X(char *, get_varchar, (duck_value *)) \
    X(duck_blob, get_blob, (duck_value *)) \
    X(duck_type *, get_value_type, (duck_value *)) \
    X(bool, is_null_value, (duck_value *)) \
    X(uint64_t, get_list_size, (duck_value *)) \
    X(duck_value *, get_list_child, (duck_value *, uint64_t)) \
    X(duck_vector *, create_vector, (duck_type *, uint64_t)) \
    X(void, vector_reference_value, (duck_vector *, duck_value *)) \
    X(void, destroy_vector, (duck_vector **)) \
    X(void, add_replacement_scan, (duck_database *, void (*)(duck_replacement *, const char *, void *), void *, \
                                   void (*)(void *))) \
    X(void, replacement_scan_set_function_name, (duck_replacement *, const char *)) \
    X(void, replacement_scan_add_parameter, (duck_replacement *, duck_value *)) \
    X(void, replacement_scan_set_error, (duck_replacement *, const char *)) \
    X(duck_scalar *, create_scalar_function, (void)) \
    X(void, destroy_scalar_function, (duck_scalar **)) \
    X(void, scalar_function_set_name, (duck_scalar *, const char *)) \
    X(void, scalar_function_add_parameter, (duck_scalar *, duck_type *)) \
    X(void, scalar_function_set_return_type, (duck_scalar *, duck_type *)) \
    X(void, scalar_function_set_extra_info, (duck_scalar *, void *, void (*)(void *))) \
    X(void, scalar_function_set_function, (duck_scalar *, void (*)(duck_call *, duck_chunk *, duck_vector *))) \
    X(void *, scalar_function_get_extra_info, (duck_call *)) \
    X(int, register_scalar_function, (duck_connection *, duck_scalar *)) \
    X(duck_function *, create_table_function, (void)) \
    X(void, destroy_table_function, (duck_function **)) \
    X(void, table_function_set_name, (duck_function *, const char *)) \
    X(void, table_function_add_parameter, (duck_function *, duck_type *)) \
    X(void, table_function_set_bind, (duck_function *, void (*)(duck_bind *))) \
    X(void, table_function_set_init, (duck_function *, void (*)(duck_init *))) \
    X(void, table_function_set_local_init, (duck_function *, void (*)(duck_init *))) \
    X(void, table_function_set_function, (duck_function *, void (*)(duck_call *, duck_chunk *))) \
    X(void, table_function_supports_projection_pushdown, (duck_function *, bool)) \
    X(int, register_table_function, (duck_connection *, duck_function *)) \
    X(duck_value *, bind_get_parameter, (duck_bind *, uint64_t)) \
    X(void, bind_add_result_column, (duck_bind *, const char *, duck_type *)) \
    X(void, bind_set_cardinality, (duck_bind *, uint64_t, bool)) \
    X(void, bind_set_bind_data, (duck_bind *, void *, void (*)(void *))) \
    X(void, bind_set_error, (duck_bind *, const char *)) \
    X(void *, init_get_bind_data, (duck_init *)) \
    X(uint64_t, init_get_column_count, (duck_init *)) \
    X(uint64_t, init_get_column_index, (duck_init *, uint64_t)) \
    X(void, init_set_init_data, (duck_init *, void *, void (*)(void *))) \
    X(void, init_set_max_threads, (duck_init *, uint64_t)) \
    X(void, init_set_error, (duck_init *, const char *)) \
    X(void *, function_get_init_data, (duck_call *)) \
    X(void *, function_get_local_init_data, (duck_call *)) \
    X(void, function_set_error, (duck_call *, const char *))
/* clang-format on */

/* duckdb_NAME() is needle__duck.NAME(), once needle__duck_load() has succeeded. */
extern struct needle__duck {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration */
#define NEEDLE__DUCKDB_MEMBER(result, name, parameters) result(*name) parameters;
    NEEDLE__DUCKDB_FUNCTIONS(NEEDLE__DUCKDB_MEMBER)
} needle__duck;

/* Gives the library's major version. NEEDLE_EUNSUPPORTED says why a file will not do. */
needle_status needle__duck_load(const char *path, long *major, needle_error *err);

#define NEEDLE__DUCK_NO_MEMORY "the query needs more than its limit of memory"

/* Makes an error of a message of DuckDB's, which may be NULL. */
needle_status needle__duck_fail(const char *message, needle_error *err);

static inline const uint8_t *needle__duck_string_data(const duck_string *string)
{
    return string->length <= DUCK_INLINE_BYTES ? (const uint8_t *)string + sizeof string->length
                                               : string->data;
}

/* The bytes in which DuckDB keeps a decimal. */
static inline size_t needle__duck_decimal_bytes(int32_t precision)
{
    if (precision <= 9)
        return precision <= 4 ? 2 : 4;
    return precision <= 18 ? 8 : 16;
}

#endif
