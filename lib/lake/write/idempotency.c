#include "lake/write/idempotency.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/system.h"

enum { ROWS_AT_ONCE = 256 };

/* What is hashed here is stored, in a digest of the form "NOW_MS:LAST_COLUMN:SUM". */
static uint64_t hash_number(uint64_t number, uint64_t seed)
{
    return needle__hash(&number, sizeof number, seed);
}

static uint64_t hash_value(const needle__column *column, size_t row, uint64_t seed)
{
    if (needle__column_is_null(column, row))
        return needle__hash("", 0, ~seed);
    switch (column->field->type) {
    case NEEDLE__BOOL:
        return hash_number(needle__bit(column->data.data, row), seed);
    case NEEDLE__INT:
        return hash_number((uint64_t)needle__column_int(column, row), seed);
    case NEEDLE__FLOAT:
        return needle__hash(&(double){needle__column_float(column, row)}, sizeof(double), seed);
    case NEEDLE__STRUCT:
        for (size_t i = 0; i < column->field->child_count; i++)
            seed = hash_value(&column->children[i], row, seed);
        return seed;
    case NEEDLE__LIST:
    case NEEDLE__MAP: {
        const int32_t *offsets = needle__column_offsets(column);
        seed = hash_number((uint64_t)(offsets[row + 1] - offsets[row]), seed);
        for (int32_t item = offsets[row]; item < offsets[row + 1]; item++)
            seed = hash_value(column->children, (size_t)item, seed);
        return seed;
    }
    default: {
        needle__bytes value = needle__column_value(column, row);
        return needle__hash(value.next, value.left, seed);
    }
    }
}

/* What the table computes is left out, but for a default that the first try could have given as well. */
static bool counts(const needle__idempotency *idempotency, const needle__column_def *def,
                   const needle__field *field)
{
    return needle__column_is_given(def) && (!def->expression || field->id <= idempotency->last_column);
}

static void add_rows(needle__idempotency *idempotency, const needle__column *batch, size_t first,
                     size_t count)
{
    const needle__table_def *table = idempotency->table;
    uint64_t hashes[ROWS_AT_ONCE] = {0};
    for (size_t i = 0; i < table->schema.child_count; i++) {
        const needle__field *field = &table->schema.children[i];
        if (!counts(idempotency, &table->columns[i], field))
            continue;
        const needle__column *column =
            &batch->children[needle__field_pair(&table->stored, field, NEEDLE__BY_ID)];
        uint64_t seed = hash_number((uint64_t)field->id, idempotency->seed);
        for (size_t row = 0; row < count; row++) {
            if (!needle__column_is_null(column, first + row))
                hashes[row] += hash_value(column, first + row, seed);
        }
    }
    /* Hashing each row's sum again ties its values to each other. */
    for (size_t row = 0; row < count; row++)
        idempotency->sum += hash_number(hashes[row], idempotency->seed);
}

void needle__idempotency_add(needle__idempotency *idempotency, const needle__column *batch)
{
    for (size_t first = 0; idempotency->table && first < batch->length; first += ROWS_AT_ONCE)
        add_rows(idempotency, batch, first, NEEDLE__MIN(batch->length - first, ROWS_AT_ONCE));
}

needle_status needle__idempotency_open(needle__catalog *catalog, const needle__table_def *table,
                                       const char *id, const char *secret, needle__idempotency *out,
                                       const needle__control *control, needle_error *err)
{
    *out = (needle__idempotency){
        .table = table, .now_ms = needle__wall_ms(), .seed = needle__hash(secret, strlen(secret), 0)};
    for (size_t i = 0; i < table->schema.child_count; i++)
        out->last_column = NEEDLE__MAX(out->last_column, table->schema.children[i].id);
    NEEDLE__TRY(needle__commit_find_landed(catalog, table->id, id, &out->landed, control, err));
    char *rest = out->landed.digest;
    if (*rest)
        out->now_ms = strtoll(rest, &rest, 10);
    if (*rest)
        out->last_column = (int32_t)strtol(rest + 1, NULL, 10);
    return NEEDLE_OK;
}

needle_status needle__idempotency_finish(needle__idempotency *idempotency, needle__commit *commit,
                                         needle_error *err)
{
    if (!idempotency->table)
        return NEEDLE_OK;
    for (size_t i = 0; i < commit->removed_count; i++)
        idempotency->sum += hash_number((uint64_t)commit->removed[i], ~idempotency->seed);
    (void)snprintf(idempotency->digest, sizeof idempotency->digest, "%" PRId64 ":%" PRId32 ":%016" PRIx64,
                   idempotency->now_ms, idempotency->last_column, idempotency->sum);
    commit->digest = idempotency->digest;
    return needle__commit_check_repeat(commit, &idempotency->landed, err);
}
