/* A query's covering values as an Arrow stream, with one row for each key and file.
 *
 * Covering values are stored without a width, and files of a drifting schema differ in scale. The exact
 * spelling that the report gives each value is their common form. So each column's spellings are gathered
 * first, and then read as the type that the index's settings and the table's schema call for. */
#include "base/json.h"
#include "base/json_tokens.h"
#include "base/memory.h"
#include "column/arrow.h"
#include "column/text.h"
#include "index/format/covering.h"
#include "query/failure.h"
#include "query/query_internal.h"
#include "query/recount.h"
#include "query/report.h"

enum { MOST_COLUMNS = NEEDLE__MAX_AGGREGATES + 5 }; /* with key, file, value_count, min_ts and max_ts */
enum { DECIMAL128_DIGITS = 38 };

static const needle__field text_type = {.type = NEEDLE__UTF8};
static const needle__field int64_type = {.type = NEEDLE__INT, .width = 8};
static const needle__field double_type = {.type = NEEDLE__FLOAT, .width = 8};

/* The stream's single batch. It borrows nothing from the query. */
typedef struct {
    needle__arena arena;
    needle__field schema;
    needle__field fields[MOST_COLUMNS];
    needle__column batch;
    bool handed_out;
} covering_rows;

typedef struct {
    needle_query *query;
    covering_rows *rows;
    needle__buf spellings[MOST_COLUMNS]; /* of each column: its values as JSON, a space after each */
    size_t next_column;                  /* of the row that is being added */
    size_t row_count;
    bool out_of_memory;
} builder;

static needle__field decimal_type(int32_t precision, int32_t scale)
{
    return (needle__field){.type = NEEDLE__DECIMAL,
                           .width = precision > DECIMAL128_DIGITS ? 32 : 16,
                           .precision = precision,
                           .scale = scale};
}

static needle__field aggregate_type(needle__aggregate_kind kind, const needle__field *input)
{
    if (kind == NEEDLE__AGGREGATE_COUNT || !input)
        return int64_type;
    if (kind != NEEDLE__AGGREGATE_SUM)
        return needle__field_is_text(input) ? text_type : *input;
    switch (input->type) {
    case NEEDLE__FLOAT:
        return double_type;
    case NEEDLE__DECIMAL:
        return decimal_type(NEEDLE__MAX(input->precision, DECIMAL128_DIGITS), input->scale);
    case NEEDLE__DURATION:
        return *input;
    default:
        return int64_type;
    }
}

/* The type to try when some value does not fit `field`. Text holds every value. */
static needle__field wider_type(const needle__field *field)
{
    if (field->type == NEEDLE__INT)
        return decimal_type(DECIMAL128_DIGITS, 0);
    if (field->type == NEEDLE__DECIMAL && field->precision < NEEDLE__MAX_DIGITS)
        return decimal_type(NEEDLE__MAX_DIGITS, field->scale);
    return text_type;
}

static void set_type(needle__field *field, needle__field type)
{
    *field = (needle__field){.name = field->name,
                             .type = type.type,
                             .width = type.width,
                             .precision = type.precision,
                             .scale = type.scale,
                             .utc = type.utc,
                             .nullable = true};
}

static void add_field(builder *b, const char *name, needle__field type)
{
    needle__field *field = &b->rows->fields[b->rows->schema.child_count++];
    field->name = needle__arena_text(&b->rows->arena, name);
    b->out_of_memory |= !field->name;
    set_type(field, type);
}

/* The name's address tells an aggregate from a fixed column that its alias may shadow. */
static void visit_name(void *context, const char *name, needle_text json)
{
    builder *b = context;
    const needle__covering_source *source = &b->query->provider.aggregates;
    needle__field type = int64_type;
    (void)json;
    for (size_t i = 0; source->settings && i < source->settings->aggregate_count; i++) {
        const needle__aggregate *aggregate = &source->settings->aggregates[i];
        if (aggregate->name == name && aggregate->column >= 0)
            type = aggregate_type(aggregate->kind, source->paths[aggregate->column].field);
    }
    add_field(b, name, type);
}

/* Finds the columns by visiting a hit without rows, so that a key that is not found has the same schema. */
static needle_status describe(builder *b, needle_error *err)
{
    const needle__provider *provider = &b->query->provider;
    const needle__settings *settings = provider->aggregates.settings;
    b->rows->schema = (needle__field){.name = "", .type = NEEDLE__STRUCT, .children = b->rows->fields};
    add_field(b, "key", text_type);
    if (!needle__query_has(b->query, NEEDLE_QUERY_HIDE_PATHS))
        add_field(b, "file", text_type);

    needle__buf encoded = {0};
    if (b->query->by_key && settings && settings->spec.covering) {
        needle__covering *empty = needle__arena_alloc(&b->rows->arena, 1, needle__covering_size(settings));
        if (!empty)
            return needle__no_memory(err);
        empty->times = NEEDLE__NO_TIMES;
        needle__covering_encode(settings, empty, &encoded);
    }
    needle__bytes stored = needle__buf_bytes(&encoded);
    needle__hit hit = {.covering = stored.left > 0 ? &stored : NULL};
    needle_status st = needle__buf_status(&encoded, err);
    if (st == NEEDLE_OK)
        st = provider->covering(provider->self, &hit, visit_name, b, err);
    needle__buf_release(&encoded);
    return st == NEEDLE_OK && b->out_of_memory ? needle__no_memory(err) : st;
}

static void visit_value(void *context, const char *name, needle_text json)
{
    builder *b = context;
    (void)name;
    if (b->next_column < b->rows->schema.child_count)
        needle__buf_append(&b->spellings[b->next_column++], json.data, json.size);
}

static needle_status add_row(builder *b, const needle__answer *answer, const needle__hit *hit,
                             needle_error *err)
{
    const needle_query *q = b->query;
    if (answer->text.data)
        needle__json_quote(&b->spellings[0], answer->text.data, answer->text.size);
    else
        needle__buf_text(&b->spellings[0], "null");
    b->next_column = 1;
    if (!needle__query_has(q, NEEDLE_QUERY_HIDE_PATHS))
        needle__report_file(NULL, needle__hit_origin(hit)->file.uri, &b->spellings[b->next_column++]);
    NEEDLE__TRY(q->provider.covering(q->provider.self, hit, visit_value, b, err));
    for (size_t i = 0; i < b->rows->schema.child_count; i++) {
        needle__buf_text(&b->spellings[i], i < b->next_column ? " " : "null ");
        NEEDLE__TRY(needle__buf_status(&b->spellings[i], err));
    }
    b->row_count++;
    return NEEDLE_OK;
}

static needle_status read_value(needle__json_cursor *in, needle__column *column, needle_error *err)
{
    needle__json_take(in, ','); /* needle__report_file() puts one between files */
    bool quoted = needle__json_peek(in) == '"';
    if (needle__json_word(in, "null"))
        return needle__column_append_nulls(column, 1, err);
    needle_text text = {in->next, 0};
    if (!quoted) {
        text.size = strcspn(in->next, " ");
        in->next += text.size;
    } else if (!needle__json_string(in, &text) || in->unescaped.failed) {
        return needle__no_memory(err);
    }
    return needle__text_parse(column, text, 1, err);
}

static needle_status read_column(const builder *b, size_t number, needle__column *column, needle_error *err)
{
    const needle__buf *spellings = &b->spellings[number];
    NEEDLE__TRY(needle__column_init(column, &b->rows->fields[number], err));
    if (b->row_count == 0)
        return NEEDLE_OK;
    needle__json_cursor in = {.next = (const char *)spellings->data,
                              .end = (const char *)spellings->data + spellings->size};
    needle_status st = NEEDLE_OK;
    for (size_t row = 0; st == NEEDLE_OK && row < b->row_count; row++)
        st = read_value(&in, column, err);
    needle__buf_release(&in.unescaped);
    return st;
}

/* Widens the column's type until it holds every value. */
static needle_status fill_column(const builder *b, size_t number, needle_error *err)
{
    needle__field *field = &b->rows->fields[number];
    needle__column *column = &b->rows->batch.children[number];
    for (;;) {
        needle__column_release(column);
        needle_status st = read_column(b, number, column, err);
        if (st != NEEDLE_EINVAL || field->type == NEEDLE__UTF8)
            return st;
        set_type(field, wider_type(field));
    }
}

static needle_status build(builder *b, needle_error *err)
{
    needle_query *q = b->query;
    q->covering_asked = true;
    NEEDLE__TRY(describe(b, err));
    for (needle__answer *answer = q->answers; answer < q->answers + q->answer_count; answer++) {
        NEEDLE__TRY(needle__recount_finish(q, answer, err));
        for (size_t i = 0; i < answer->hits.count; i++) {
            needle__hit hit = needle__recount_hit(q, answer, i);
            if (hit.rows > 0)
                NEEDLE__TRY(add_row(b, answer, &hit, err));
        }
    }
    NEEDLE__TRY(needle__column_init(&b->rows->batch, &b->rows->schema, err));
    for (size_t i = 0; i < b->rows->schema.child_count; i++)
        NEEDLE__TRY(fill_column(b, i, err));
    return needle__column_commit(&b->rows->batch, NULL, b->row_count, err);
}

static needle_status next_batch(void *self, needle__column **batch, needle_error *err)
{
    covering_rows *rows = self;
    (void)err;
    *batch = rows->handed_out || rows->batch.length == 0 ? NULL : &rows->batch;
    rows->handed_out = true;
    return NEEDLE_OK;
}

static void close_rows(void *self)
{
    covering_rows *rows = self;
    needle__column_release(&rows->batch);
    needle__arena_release(&rows->arena);
    free(rows);
}

needle_status needle_query_covering(needle_query *q, struct ArrowArrayStream *out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = (struct ArrowArrayStream){0};
    NEEDLE__TRY(needle__query_enter(q, err));
    builder b = {.query = q, .rows = needle__calloc(1, sizeof *b.rows)};
    if (!b.rows)
        return needle__no_memory(err);
    needle_status st = needle__query_leave(q, build(&b, &q->failure), err);
    for (size_t i = 0; i < MOST_COLUMNS; i++)
        needle__buf_release(&b.spellings[i]);
    if (st != NEEDLE_OK) {
        close_rows(b.rows);
        return st;
    }
    return needle__arrow_export_stream((needle__batches){&b.rows->schema, b.rows, next_batch, close_rows},
                                       out, err);
}
