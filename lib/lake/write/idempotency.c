#include "lake/write/idempotency.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/system.h"
#include "column/value_hash.h"

enum { ROWS_AT_ONCE = 256 };

/* What is hashed here is stored, in a digest of the form "NOW_MS:LAST_COLUMN:SUM". */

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
        uint64_t seed = needle__hash_number((uint64_t)field->id, idempotency->seed);
        for (size_t row = 0; row < count; row++) {
            if (!needle__column_is_null(column, first + row))
                hashes[row] += needle__value_hash(column, first + row, seed);
        }
    }
    /* Hashing each row's sum again ties its values to each other. */
    for (size_t row = 0; row < count; row++)
        idempotency->sum += needle__hash_number(hashes[row], idempotency->seed);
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
        idempotency->sum += needle__hash_number((uint64_t)commit->removed[i], ~idempotency->seed);
    (void)snprintf(idempotency->digest, sizeof idempotency->digest, "%" PRId64 ":%" PRId32 ":%016" PRIx64,
                   idempotency->now_ms, idempotency->last_column, idempotency->sum);
    commit->digest = idempotency->digest;
    return needle__commit_check_repeat(commit, &idempotency->landed, err);
}
