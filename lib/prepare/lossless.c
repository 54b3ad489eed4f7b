#include "prepare/lossless.h"

#include "base/memory.h"
#include "parquet/format/format.h"

/* Spark's INT96 never counts nanoseconds, and Arrow's says whether it does. Hive's and Impala's may. */
static bool may_have_nanoseconds(const needle__field *field, const needle__node *node)
{
    return needle__field_annotation(field)->storage == NEEDLE__STORAGE_INT96 &&
           node->element->logical != NEEDLE__LOGICAL_TIMESTAMP;
}

/* Makes those columns give their twelve bytes. True if there are any. */
static bool expose_int96(needle__field *field, needle__field *stored, const needle__node *node)
{
    bool found = may_have_nanoseconds(field, node);
    if (found) {
        field->type = stored->type = NEEDLE__FIXED;
        field->width = stored->width = NEEDLE__INT96_BYTES;
    }
    for (size_t i = 0; i < field->child_count; i++)
        found |= expose_int96(&field->children[i], &stored->children[i], &node->children[i]);
    return found;
}

static void find_nanoseconds(const needle__column *column, const needle__node *node, bool *leaves)
{
    for (size_t i = 0; i < column->field->child_count; i++)
        find_nanoseconds(&column->children[i], &node->children[i], leaves);
    if (!may_have_nanoseconds(column->field, node))
        return;
    for (size_t row = 0; row < column->length; row++)
        leaves[node->first_leaf] |=
            (int64_t)needle__load64(needle__column_value(column, row).next) % 1000 != 0;
}

static needle_status read_int96(needle__prepare_job *job, needle__scan *scan, size_t *columns, bool *leaves,
                                needle_error *err)
{
    needle__schema *schema = needle__scan_schema(scan);
    size_t count = 0;
    for (size_t i = 0; i < schema->root.child_count; i++) {
        if (expose_int96(&schema->root.children[i], &schema->stored->children[i], &schema->node.children[i]))
            columns[count++] = i;
    }
    NEEDLE__TRY(needle__scan_select(scan, columns, count, false, err));
    needle__scan_spare_memory(scan, job->opts.memory_bytes / 2);
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__scan_next(scan, &batch, err));
        if (!batch)
            return NEEDLE_OK;
        for (size_t i = 0; i < count; i++)
            find_nanoseconds(&batch->children[i], &schema->node.children[columns[i]], leaves);
    }
}

static bool has_int96_to_read(const needle__field *field, const needle__node *node)
{
    bool found = may_have_nanoseconds(field, node);
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = has_int96_to_read(&field->children[i], &node->children[i]);
    return found;
}

/* No one unit holds both nanoseconds and the year 9999, so the values decide. */
static needle_status survey_int96(needle__prepare_job *job, const char *uri, needle__scan *first,
                                  needle__lossless_findings *out, needle_error *err)
{
    const needle__schema *schema = needle__scan_schema(first);
    if (!has_int96_to_read(&schema->root, &schema->node))
        return NEEDLE_OK;
    needle__scan *scan = NULL;
    size_t *columns = needle__calloc(schema->root.child_count, sizeof *columns);
    out->has_nanoseconds = needle__arena_alloc(&job->arena, schema->leaf_count, sizeof(bool));
    needle_status st = columns && out->has_nanoseconds ? NEEDLE_OK : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__scan_open(job->store, uri, needle__scan_identity(first), &job->control, &scan, err);
    if (st == NEEDLE_OK)
        st = read_int96(job, scan, columns, out->has_nanoseconds, err);
    needle__scan_close(scan);
    free(columns);
    return st;
}

static void count_nanoseconds(const bool *leaves, needle__field *field, needle__field *stored,
                              const needle__node *node)
{
    if (field->type == NEEDLE__TIMESTAMP && leaves[node->first_leaf])
        field->scale = stored->scale = 9;
    for (size_t i = 0; i < field->child_count; i++)
        count_nanoseconds(leaves, &field->children[i], &stored->children[i], &node->children[i]);
}

needle_status needle__lossless_adjust(needle__prepare_job *job, const needle__lossless_findings *findings,
                                      needle__scan *scan, needle_error *err)
{
    needle__schema *schema = needle__scan_schema(scan);
    if (findings->has_nanoseconds)
        count_nanoseconds(findings->has_nanoseconds, &schema->root, schema->stored, &schema->node);
    if (job->file.layout.events == NEEDLE__EVENTS_JSON)
        return NEEDLE_OK;
    return needle__schema_keep_variants(&job->arena, schema, err);
}

needle_status needle__lossless_survey(needle__prepare_job *job, const char *uri, needle__scan *scan,
                                      needle__lossless_findings *out, needle_error *err)
{
    *out = (needle__lossless_findings){0};
    NEEDLE__TRY(survey_int96(job, uri, scan, out, err));
    return needle__lossless_adjust(job, out, scan, err);
}
