#include "sql/worker/scan.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "column/scalar.h"
#include "sql/worker/lanes.h"
#include "sql/worker/tables.h"
#include "sql/worker/vector.h"

enum { NAME, REFERENCE, KEYS };
enum { FIRST_COLUMN = 1 };

/* One call of the function. */
typedef struct {
    const needle__duck_table *table;
    int64_t reference;
    needle__duck_rows looked_up;
} call;

/* One pass over its rows, which several threads may make together. */
typedef struct {
    uint64_t number;
    uint64_t share_count;
    _Atomic uint64_t next_share;
    needle__field schema; /* of a batch; without children if only rows are counted */
    size_t dummy;         /* its position in a chunk; SIZE_MAX: none */
    size_t *places;       /* the position in a chunk of each column of a batch */
    needle__field columns[];
} pass;

/* One thread's share of a pass. The strings of the last chunk point into its batch. */
typedef struct {
    bool begun, ended;
    needle__wire_fetch fetch;
    needle__arena arena;
    needle__message reply;
    needle__column batch;
    size_t row;
} share;

/* A scan of all rows that was opened before DuckDB asked for it. */
typedef struct {
    const needle__duck_table *table;
    uint64_t number, share_count;
    bool wanted[]; /* for each column of the table */
} early_scan;

static early_scan *_Atomic early;
static atomic_bool numbers_taken[NEEDLE__WIRE_MOST_SCANS];
static const needle__field *_Atomic long_decimal;

const needle__field *needle__duck_scan_take_long_decimal(void)
{
    return atomic_exchange(&long_decimal, NULL);
}

static void *allocate(size_t size)
{
    void *memory = needle__calloc(1, size);
    if (!memory)
        needle__lane_fail_for_memory();
    return memory;
}

/* Only a vector shows all of a string that has a NUL inside. */
static void append_string(duck_value *value, duck_type *type, needle__buf *out)
{
    duck_vector *vector = needle__duck.create_vector(type, 1);
    if (!vector)
        needle__lane_fail_for_memory();
    needle__duck.vector_reference_value(vector, value);
    const duck_string *string = needle__duck.vector_get_data(vector);
    needle__buf_append(out, needle__duck_string_data(string), string->length);
    needle__duck.destroy_vector(&vector);
}

/* Spells a value as a user would type the key. False if it is nested. */
static bool spell_key(duck_value *value, needle__buf *out)
{
    duck_type *type = needle__duck.get_value_type(value); /* which the value owns */
    duck_type_id id = needle__duck.get_type_id(type);
    if (id == DUCK_LIST || id == DUCK_ARRAY || id == DUCK_STRUCT || id == DUCK_MAP)
        return false;
    if (id == DUCK_VARCHAR) {
        append_string(value, type, out);
    } else if (id == DUCK_BLOB) {
        duck_blob blob = needle__duck.get_blob(value);
        needle__base64_encode((needle__bytes){blob.data, blob.size}, out);
        needle__duck.free(blob.data);
    } else {
        char *text = needle__duck.get_varchar(value);
        needle__buf_text(out, text);
        needle__duck.free(text);
    }
    return true;
}

/* A null equals no key. */
static bool add_key(duck_value *value, needle__duck_rows *rows)
{
    needle__buf text = {0};
    if (needle__duck.is_null_value(value))
        return true;
    bool spelled = spell_key(value, &text);
    if (text.failed || !needle__buf_sized(&rows->keys, text.data, text.size))
        needle__lane_fail_for_memory();
    rows->key_count++;
    needle__buf_release(&text);
    return spelled;
}

static bool read_keys(duck_value *keys, needle__duck_rows *rows)
{
    if (needle__duck.is_null_value(keys) ||
        needle__duck.get_type_id(needle__duck.get_value_type(keys)) != DUCK_LIST)
        return add_key(keys, rows);
    bool spelled = true;
    for (uint64_t i = 0, count = needle__duck.get_list_size(keys); spelled && i < count; i++) {
        duck_value *key = needle__duck.get_list_child(keys, i);
        spelled = read_keys(key, rows);
        needle__duck.destroy_value(&key);
    }
    return spelled;
}

static needle_status read_arguments(duck_value *const *arguments, call *c, needle_error *err)
{
    if (needle__duck.is_null_value(arguments[NAME]) || needle__duck.is_null_value(arguments[REFERENCE]))
        return needle__fail(err, NEEDLE_EINVAL, "lookup() needs the name of a table or an index");
    c->reference = needle__duck.get_int64(arguments[REFERENCE]);
    char *name = needle__duck.get_varchar(arguments[NAME]);
    c->table = needle__duck_table_find(
        c->reference == NEEDLE__DUCK_INFORMATION ? NEEDLE__WIRE_INFORMATION : NEEDLE__WIRE_TABLE, name);
    if (!c->table)
        needle__error_set(err, NEEDLE_EINVAL, "lookup() finds no table or index \"%s\"", name);
    needle__duck.free(name);
    if (!c->table)
        return NEEDLE_EINVAL;
    c->looked_up = NEEDLE__DUCK_ALL_ROWS;
    c->looked_up.by = NEEDLE__WIRE_LOOK_UP;
    if (!read_keys(arguments[KEYS], &c->looked_up))
        return needle__fail(err, NEEDLE_EINVAL,
                            "lookup() takes one key or a list of keys, and no struct or map");
    return NEEDLE_OK;
}

static void free_call(void *self)
{
    call *c = self;
    needle__buf_release(&c->looked_up.keys);
    free(c);
}

static void add_column(duck_bind *info, const char *name, const needle__field *field)
{
    duck_type *type = needle__duck_type(field);
    if (!type)
        needle__lane_fail_for_memory();
    needle__duck.bind_add_result_column(info, name, type);
    needle__duck.destroy_logical_type(&type);
}

static void bind_call(duck_bind *info)
{
    duck_value *arguments[KEYS + 1];
    needle_error err;
    call *c = allocate(sizeof *c);
    needle__duck.bind_set_bind_data(info, c, free_call);
    for (size_t i = 0; i < NEEDLE__COUNT(arguments); i++)
        arguments[i] = needle__duck.bind_get_parameter(info, i);
    needle_status st = read_arguments(arguments, c, &err);
    for (size_t i = 0; i < NEEDLE__COUNT(arguments); i++)
        needle__duck.destroy_value(&arguments[i]);
    if (st != NEEDLE_OK) {
        needle__duck.bind_set_error(info, err.message);
        return;
    }
    add_column(info, NEEDLE__DUCK_DUMMY, &(needle__field){.type = NEEDLE__BOOL});
    for (size_t i = 0; i < c->table->schema.child_count; i++)
        add_column(info, c->table->column_names[i], &c->table->schema.children[i]);
    needle__duck.bind_set_cardinality(info, c->table->facts.rows, false);
}

static uint64_t take_number(void)
{
    for (size_t i = 0; i < NEEDLE__COUNT(numbers_taken); i++) {
        if (!atomic_exchange(&numbers_taken[i], true))
            return i;
    }
    needle_error err;
    needle__error_set(&err, NEEDLE_ELIMIT, "the statement has more than %d scans", NEEDLE__WIRE_MOST_SCANS);
    needle__lane_fail(NEEDLE_ELIMIT, &err);
}

/* It may run after the query is DONE, so it tells the library nothing. */
static void end_pass(void *self)
{
    pass *p = self;
    numbers_taken[p->number] = false;
    free(p->places);
    free(p);
}

/* `wanted` has an item for each column of the table. Gives the number of shares. */
static uint64_t send_open(uint64_t number, const needle__duck_table *table, const bool *wanted,
                          const needle__duck_rows *rows)
{
    needle__wire_open open = {number, table->facts.id, rows->since_ms, rows->until_ms, rows->by,
                              0,      rows->key_count};
    for (size_t i = 0; i < table->schema.child_count; i++)
        open.column_count += wanted[i];
    needle__buf *out = needle__lane_out();
    size_t start = needle__wire_begin(out, NEEDLE__WIRE_OPEN);
    needle__buf_append(out, &open, sizeof open);
    for (size_t i = 0; i < table->schema.child_count; i++) {
        if (wanted[i])
            needle__buf_varint(out, i);
    }
    needle__buf_append(out, rows->keys.data, rows->keys.size);
    needle__wire_end(out, start);

    needle__message reply = {0};
    uint64_t share_count = 0;
    needle__lane_call(&reply);
    needle__bytes_varint(&reply.rest, &share_count);
    needle__buf_release(&reply.body);
    return share_count;
}

void needle__duck_scan_open_early(const needle__duck_table *table, const bool *wanted)
{
    early_scan *opened = allocate(sizeof *opened + table->schema.child_count * sizeof *wanted);
    opened->table = table;
    opened->number = take_number();
    memcpy(opened->wanted, wanted, table->schema.child_count * sizeof *wanted);
    opened->share_count = send_open(opened->number, table, wanted, &NEEDLE__DUCK_ALL_ROWS);
    early = opened;
}

void needle__duck_scans_forget(void)
{
    early_scan *unused = atomic_exchange(&early, NULL);
    if (unused)
        numbers_taken[unused->number] = false;
    free(unused);
    long_decimal = NULL;
}

/* Takes over the early scan if that is the right one. Otherwise using its number again closes it. */
static void open_pass(pass *p, const needle__duck_table *table, const bool *wanted,
                      const needle__duck_rows *rows)
{
    early_scan *opened = atomic_exchange(&early, NULL);
    bool suits = opened && opened->table == table && rows->by == NEEDLE__WIRE_ANY_KEY &&
                 rows->since_ms == INT64_MIN && rows->until_ms == INT64_MAX &&
                 memcmp(opened->wanted, wanted, table->schema.child_count * sizeof *wanted) == 0;
    p->number = opened ? opened->number : take_number();
    p->share_count = suits ? opened->share_count : send_open(p->number, table, wanted, rows);
    free(opened);
}

/* A batch has its columns in the table's order, and a chunk in that of the statement. */
static void begin_pass(duck_init *info)
{
    const call *c = needle__duck.init_get_bind_data(info);
    const needle__field *all = &c->table->schema;
    size_t count = needle__duck.init_get_column_count(info);
    pass *p = allocate(sizeof *p + count * sizeof *p->columns);
    bool *wanted = allocate(all->child_count * sizeof *wanted);
    p->places = allocate(all->child_count * sizeof *p->places);
    p->schema = (needle__field){.name = "", .type = NEEDLE__STRUCT, .children = p->columns};
    p->dummy = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t column = needle__duck.init_get_column_index(info, i) - FIRST_COLUMN;
        if (column >= all->child_count) {
            p->dummy = i;
            continue;
        }
        if (wanted[column]) /* one of the two vectors would stay unwritten */
            abort();
        wanted[column] = true;
        p->places[column] = i;
    }
    for (size_t column = 0; column < all->child_count; column++) {
        if (!wanted[column])
            continue;
        if (needle__duck_has_long_decimal(&all->children[column]))
            long_decimal = &all->children[column];
        p->places[p->schema.child_count] = p->places[column];
        p->columns[p->schema.child_count++] = all->children[column];
    }
    needle__duck_rows rows =
        c->reference == NEEDLE__DUCK_LOOKUP ? c->looked_up : needle__duck_rows_of(c->table, c->reference);
    open_pass(p, c->table, wanted, &rows);
    free(wanted);
    needle__duck.init_set_init_data(info, p, end_pass);
    needle__duck.init_set_max_threads(info, p->share_count);
}

static void release_batch(share *s)
{
    needle__slot_release(s->fetch.slot);
    s->fetch.slot = NEEDLE__WIRE_NO_SLOT;
    needle__buf_release(&s->reply.body);
}

static void end_share(void *self)
{
    share *s = self;
    release_batch(s);
    needle__arena_release(&s->arena);
    free(s);
}

static void begin_share(duck_init *info)
{
    share *s = allocate(sizeof *s);
    s->fetch.slot = NEEDLE__WIRE_NO_SLOT;
    needle__duck.init_set_init_data(info, s, end_share);
}

static void join_pass(pass *p, share *s)
{
    s->begun = true;
    s->fetch = (needle__wire_fetch){p->number, p->next_share++, needle__slot_claim()};
    s->ended = s->fetch.share >= p->share_count;
    if (!needle__wire_view_init(&s->arena, &p->schema, &s->batch))
        needle__lane_fail_for_memory();
}

static void fetch_batch(share *s)
{
    needle__buf *out = needle__lane_out();
    needle__wire_batch head = {NEEDLE__WIRE_NO_BATCH, true};
    size_t start = needle__wire_begin(out, NEEDLE__WIRE_FETCH);
    needle__buf_append(out, &s->fetch, sizeof s->fetch);
    needle__wire_end(out, start);
    needle__lane_call(&s->reply);
    needle__bytes_copy(&s->reply.rest, &head, sizeof head);
    s->ended = head.last;
    s->row = s->batch.length = 0;
    if (head.place == NEEDLE__WIRE_NO_BATCH)
        return;
    needle__bytes bytes =
        head.place == NEEDLE__WIRE_IN_SLOT ? needle__slot_bytes(s->fetch.slot) : s->reply.rest;
    if (!needle__wire_take_column(&bytes, &s->batch))
        abort();
}

/* DuckDB may throw through this when memory runs out, so nothing is held while a vector is written. */
static void fill_chunk(duck_call *info, duck_chunk *chunk)
{
    pass *p = needle__duck.function_get_init_data(info);
    share *s = needle__duck.function_get_local_init_data(info);
    if (!s->begun)
        join_pass(p, s);
    if (s->row == s->batch.length && !s->ended)
        fetch_batch(s);
    size_t rows = NEEDLE__MIN(s->batch.length - s->row, needle__duck.vector_size());
    if (rows == 0) {
        release_batch(s);
        return;
    }
    if (p->dummy != SIZE_MAX)
        memset(needle__duck.vector_get_data(needle__duck.data_chunk_get_vector(chunk, p->dummy)), 0, rows);
    for (size_t i = 0; i < p->schema.child_count; i++) {
        needle_error err;
        duck_vector *vector = needle__duck.data_chunk_get_vector(chunk, p->places[i]);
        needle_status st = needle__duck_write(vector, &s->batch.children[i], s->row, rows, &err);
        if (st != NEEDLE_OK)
            needle__lane_fail(st, &err);
    }
    needle__duck.data_chunk_set_size(chunk, rows);
    s->row += rows;
}

needle_status needle__duck_scan_register(duck_connection *connection, needle_error *err)
{
    static const duck_type_id parameters[] = {
        [NAME] = DUCK_VARCHAR, [REFERENCE] = DUCK_BIGINT, [KEYS] = DUCK_ANY};
    duck_function *function = needle__duck.create_table_function();
    needle__duck.table_function_set_name(function, "needle_scan");
    for (size_t i = 0; i < NEEDLE__COUNT(parameters); i++) {
        duck_type *type = needle__duck.create_logical_type(parameters[i]);
        needle__duck.table_function_add_parameter(function, type);
        needle__duck.destroy_logical_type(&type);
    }
    needle__duck.table_function_set_bind(function, bind_call);
    needle__duck.table_function_set_init(function, begin_pass);
    needle__duck.table_function_set_local_init(function, begin_share);
    needle__duck.table_function_set_function(function, fill_chunk);
    needle__duck.table_function_supports_projection_pushdown(function, true);
    int failed = needle__duck.register_table_function(connection, function);
    needle__duck.destroy_table_function(&function);
    return failed ? needle__fail(err, NEEDLE_EUNSUPPORTED, "it refuses our table function") : NEEDLE_OK;
}
