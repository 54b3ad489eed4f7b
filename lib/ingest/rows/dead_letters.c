#include "ingest/rows/dead_letters.h"

#include <inttypes.h>
#include <needle/table.h>
#include <stdio.h>

#include "base/memory.h"
#include "column/cast.h"
#include "column/wide.h"
#include "lake/state/dead_letters_name.h"

/* The two keys come first, in the validator's order. */
enum {
    HAS_KEYS = NEEDLE__VALIDATED_KEY_COUNT,
    SOURCE = HAS_KEYS + 2,
    PARTITION,
    OFFSET,
    ARRIVED,
    REASON,
    EVENT,
    COLUMNS
};

static const struct {
    const char *name;
    const char *type; /* NULL: that of the source's key */
} columns[COLUMNS] = {{"packing_key", NULL},       {"lookup_key", NULL},
                      {"has_packing_key", "bool"}, {"has_lookup_key", "bool"},
                      {"source", "utf8"},          {"partition", "int32"},
                      {"offset", "int64"},         {"arrived_at", "timestamp_ms"},
                      {"reason", "utf8"},          {"event", "binary"}};

/* A key has the widest type of its kind, so that widening the source's needs no change here. */
static void describe_column(const needle__table_def *source, size_t column, needle__buf *out)
{
    if (columns[column].type) {
        needle__buf_text(out, columns[column].type);
        return;
    }
    needle__field key =
        source->schema.children[column == NEEDLE__PACKING_KEY ? source->packing_key : source->lookup_key];
    if (key.type == NEEDLE__INT || key.type == NEEDLE__FLOAT)
        key.width = 8;
    if (key.type == NEEDLE__DECIMAL)
        key.precision = NEEDLE__MAX(key.precision, 38);
    needle__field_describe(&key, out);
}

static needle_status create(needle_lake *lake, const needle__table_def *source, const char *name,
                            needle_error *err)
{
    needle__buf spec = {0};
    needle__buf_printf(&spec,
                       "{\"name\":\"%s\",\"packing_key\":\"packing_key\",\"lookup_key\":\"lookup_key\","
                       "\"time_column\":\"arrived_at\",\"retention\":\"30d\",\"columns\":\"",
                       name);
    for (size_t i = 0; i < COLUMNS; i++) {
        needle__buf_printf(&spec, "%s%s:", i ? "," : "", columns[i].name);
        describe_column(source, i, &spec);
    }
    needle__buf_text(&spec, "\"}");
    const char *text = needle__buf_string(&spec);
    needle_status st = needle__buf_status(&spec, err);
    if (st == NEEDLE_OK)
        st = needle_table_create(lake, text, NEEDLE_TABLE_IF_MISSING, NULL, err);
    needle__buf_release(&spec);
    return st;
}

static needle_status check(const needle__table_def *source, const needle__table_def *table, needle_error *err)
{
    needle__buf wanted = {0}, found = {0};
    bool fits = !table->tenant_scoped && !table->view && table->stored.child_count >= COLUMNS &&
                table->packing_key == NEEDLE__PACKING_KEY && table->lookup_key == NEEDLE__LOOKUP_KEY;
    for (size_t i = 0; fits && i < COLUMNS; i++) {
        describe_column(source, i, &wanted);
        needle__field_describe(&table->stored.children[i], &found);
    }
    fits = fits && strcmp(needle__buf_string(&wanted), needle__buf_string(&found)) == 0;
    bool failed = wanted.failed || found.failed;
    needle__buf_release(&wanted);
    needle__buf_release(&found);
    if (failed)
        return needle__no_memory(err);
    return fits ? NEEDLE_OK
                : needle__fail(err, NEEDLE_EEXISTS,
                               "table \"%s\" cannot hold the dead letters of \"%s\", since it has other "
                               "columns or is tenant-scoped; drop it",
                               table->name, source->name);
}

needle_status needle__dead_letters_table(needle_lake *lake, const needle__table_def *source,
                                         needle__table_def **out, const needle__control *control,
                                         needle_error *err)
{
    static const needle__part_filter no_parts = {.no_parts = true};
    char name[NEEDLE__DEAD_LETTER_NAME_SIZE];
    needle__pinned pinned;
    *out = NULL;
    needle__dead_letters_name(source->name, name);
    needle_status st = needle__lake_pin(lake, name, 0, &no_parts, &pinned, control, err);
    if (st == NEEDLE_ENOTFOUND) {
        NEEDLE__TRY(create(lake, source, name, err));
        st = needle__lake_pin(lake, name, 0, &no_parts, &pinned, control, err);
    }
    NEEDLE__TRY(st);
    st = check(source, pinned.table, err);
    if (st == NEEDLE_OK)
        *out = needle__table_retain(pinned.table);
    needle__pinned_release(&pinned);
    return st;
}

static needle_status add_key(needle__column *column, const needle__column *key, needle_error *err)
{
    static const uint8_t zeros[NEEDLE__WIDE_BYTES];
    if (key)
        return needle__cast_append(column, key, NEEDLE__BY_NAME, err);
    size_t size = column->field->type == NEEDLE__BOOL ? 1 : column->field->width;
    return needle__column_append_value(column, (needle__bytes){zeros, size}, 1, err);
}

static needle__bytes bytes_of(const void *data, size_t size)
{
    return (needle__bytes){data, size};
}

static needle_status add(needle__column *batch, const needle__column *const *keys,
                         const needle__dead_letter *letter, needle_error *err)
{
    const uint8_t has[] = {keys[NEEDLE__PACKING_KEY] != NULL, keys[NEEDLE__LOOKUP_KEY] != NULL};
    const needle__bytes values[COLUMNS] = {
        [HAS_KEYS] = bytes_of(has, 1),
        [HAS_KEYS + 1] = bytes_of(has + 1, 1),
        [SOURCE] = bytes_of(letter->source, strlen(letter->source)),
        [PARTITION] = bytes_of(&letter->partition, sizeof letter->partition),
        [OFFSET] = bytes_of(&letter->offset, sizeof letter->offset),
        [ARRIVED] = bytes_of(&letter->arrived_ms, sizeof letter->arrived_ms),
        [REASON] = bytes_of(letter->reason, strlen(letter->reason)),
        [EVENT] = letter->event.left > 0 ? letter->event : bytes_of("", 0)};
    for (size_t i = 0; i < batch->field->child_count; i++) {
        needle__column *column = &batch->children[i];
        if (i < NEEDLE__VALIDATED_KEY_COUNT)
            NEEDLE__TRY(add_key(column, keys[i], err));
        else if (i < COLUMNS)
            NEEDLE__TRY(needle__column_append_value(column, values[i], 1, err));
        else
            NEEDLE__TRY(needle__column_append_nulls(column, 1, err));
    }
    return needle__column_commit(batch, NULL, 1, err);
}

needle_status needle__dead_letters_add(needle__column *batch, needle__json_rows *parser,
                                       const needle__dead_letter *letter, needle_error *err)
{
    const needle__column *keys[NEEDLE__VALIDATED_KEY_COUNT];
    size_t length = batch->length;
    NEEDLE__TRY(needle__json_rows_keys(parser, letter->event, keys, err));
    needle_status st = add(batch, keys, letter, err);
    if (st != NEEDLE_OK)
        needle__column_truncate(batch, length);
    return st;
}
