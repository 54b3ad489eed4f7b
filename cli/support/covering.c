/* Turns a query's report into one Arrow batch, so that the library's writers can print it. JSON carries no
 * types, so each column takes the first of int64, float64, bool and text that holds all its values exactly.
 */
#include "support/covering.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "support/console.h"
#include "support/json.h"

typedef struct {
    const cJSON *key;
    const cJSON *values;
} row;

typedef struct {
    struct ArrowSchema schema;
    struct ArrowArray array;
    const void *buffers[3]; /* validity, values or offsets, text */
} column;

/* Owns all memory; the Arrow structures that are handed out only borrow from it. */
typedef struct {
    row *rows;
    size_t row_count;
    column *columns; /* the key first */
    struct ArrowSchema **schemas;
    struct ArrowArray **arrays;
    size_t column_count;
    bool handed_out;
} table;

/* Counts the rows, and stores them too once there is room. */
static void collect_rows(const cJSON *report, table *t)
{
    const cJSON *results = cli_json_member(report, "results"), *values;
    t->row_count = 0;
    for (const cJSON *result = results ? results->child : report; result; result = result->next) {
        const cJSON *list = cli_json_member(result, "covering_values");
        for (values = list ? list->child : NULL; values; values = values->next, t->row_count++)
            if (t->rows)
                t->rows[t->row_count] = (row){cli_json_member(result, "key"), values};
    }
}

/* NULL for a null. */
static const cJSON *cell_at(const table *t, const column *c, size_t i)
{
    const cJSON *cell = c == t->columns ? t->rows[i].key : cli_json_member(t->rows[i].values, c->schema.name);
    return cJSON_IsNull(cell) ? NULL : cell;
}

static const char *choose_format(const table *t, const column *c)
{
    bool integers = true, floats = true, bools = true;
    for (size_t i = 0; i < t->row_count; i++) {
        const cJSON *cell = cell_at(t, c, i);
        if (!cell)
            continue;
        char *end;
        errno = 0;
        (void)strtoll(cli_json_text(cell).data, &end, 10);
        bool too_long = errno == ERANGE && !*end;
        integers &= cJSON_IsNumber(cell) && !*end && !too_long;
        floats &= cJSON_IsNumber(cell) && !too_long;
        bools &= cJSON_IsBool(cell) != 0;
    }
    return integers ? "l" : floats ? "g" : bools ? "b" : "u";
}

static void set_bit(uint8_t *bits, size_t i, bool value)
{
    bits[i / 8] |= (uint8_t)(value << i % 8);
}

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

/* A NULL `format` is chosen from the values. */
static bool fill_column(const table *t, column *c, const char *name, const char *format)
{
    c->schema = (struct ArrowSchema){.name = name, .flags = ARROW_FLAG_NULLABLE, .release = release_schema};
    c->schema.format = format = format ? format : choose_format(t, c);
    c->array = (struct ArrowArray){.length = (int64_t)t->row_count,
                                   .n_buffers = *format == 'u' ? 3 : 2,
                                   .buffers = c->buffers,
                                   .release = release_array};
    size_t text_size = 0;
    for (size_t i = 0; *format == 'u' && i < t->row_count; i++)
        text_size += cli_json_text(cell_at(t, c, i)).size;
    uint8_t *validity = calloc(t->row_count / 8 + 1, 1);
    void *values = calloc(t->row_count + 1, sizeof(int64_t));
    char *text = text_size < INT32_MAX ? malloc(text_size + 1) : NULL;
    c->buffers[0] = validity;
    c->buffers[1] = values;
    c->buffers[2] = text;
    if (!validity || !values || !text)
        return false;

    for (size_t i = 0; i < t->row_count; i++) {
        const cJSON *cell = cell_at(t, c, i);
        needle_text value = cli_json_text(cell);
        set_bit(validity, i, cell != NULL);
        c->array.null_count += cell == NULL;
        if (*format == 'l') {
            ((int64_t *)values)[i] = strtoll(value.data, NULL, 10);
        } else if (*format == 'g') {
            ((double *)values)[i] = strtod(value.data, NULL);
        } else if (*format == 'b') {
            set_bit(values, i, cJSON_IsTrue(cell));
        } else {
            int32_t *offsets = values;
            memcpy(text + offsets[i], value.data, value.size);
            offsets[i + 1] = offsets[i] + (int32_t)value.size;
        }
    }
    return true;
}

static bool add_column(table *t, const char *name, const char *format)
{
    column *c = &t->columns[t->column_count];
    t->schemas[t->column_count] = &c->schema;
    t->arrays[t->column_count++] = &c->array;
    return fill_column(t, c, name, format);
}

static bool build_table(const cJSON *report, table *t)
{
    collect_rows(report, t);
    if (!(t->rows = calloc(t->row_count + 1, sizeof *t->rows)))
        return false;
    collect_rows(report, t);

    const cJSON *first = t->rows[0].values;
    size_t room = 3 + (size_t)cJSON_GetArraySize(first);
    t->columns = calloc(room, sizeof *t->columns);
    t->schemas = calloc(room, sizeof *t->schemas);
    t->arrays = calloc(room, sizeof *t->arrays);
    bool ok = t->columns && t->schemas && t->arrays && add_column(t, "key", "u");
    if (!first)
        return ok && add_column(t, "file", "u") && add_column(t, "value_count", "l");
    for (const cJSON *field = first->child; ok && field; field = field->next)
        ok = add_column(t, field->string, NULL);
    return ok;
}

static void release_table(table *t)
{
    for (size_t i = 0; i < t->column_count; i++)
        for (size_t j = 0; j < 3; j++)
            free((void *)t->columns[i].buffers[j]);
    free(t->rows);
    free(t->columns);
    free(t->schemas);
    free(t->arrays);
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    const table *t = stream->private_data;
    *out = (struct ArrowSchema){.format = "+s",
                                .name = "",
                                .n_children = (int64_t)t->column_count,
                                .children = t->schemas,
                                .release = release_schema};
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    static const void *no_validity[1];
    table *t = stream->private_data;
    *out = (struct ArrowArray){.length = (int64_t)t->row_count,
                               .n_buffers = 1,
                               .n_children = (int64_t)t->column_count,
                               .buffers = no_validity,
                               .children = t->arrays,
                               .release = t->handed_out ? NULL : release_array};
    t->handed_out = true;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL;
}

int cli_write_covering(needle_query *query, const needle_output *output)
{
    struct ArrowArray none;
    needle_error err;
    char *text;
    /* The query has no rows, so one step takes it to its end. */
    if (needle_query_next(query, &none, &err) || needle_query_report(query, &text, &err))
        return cli_fail(&err);

    table t = {0};
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &t};
    cJSON *report = cli_json_parse(text);
    needle_free(text);
    int status = report && build_table(report, &t)
                     ? cli_check(needle_stream_write(&stream, output, &err), &err)
                     : cli_out_of_memory();
    release_table(&t);
    cJSON_Delete(report);
    return status;
}
