/* The field ids are those of parquet.thrift; each function writes the struct that it is named after. */
#include "parquet/write/metadata.h"

#include <needle/core.h>

void needle__emit_page_header(needle__emitter *t, const needle__page_header *header)
{
    bool data = header->type == NEEDLE__PAGE_DATA;
    needle__emit_begin(t, 0);
    needle__emit_i32(t, 1, header->type);
    needle__emit_i32(t, 2, header->raw_size);
    needle__emit_i32(t, 3, header->stored_size);
    needle__emit_i32(t, 4, (int32_t)header->crc);
    needle__emit_begin(t, data ? 5 : 7);
    needle__emit_i32(t, 1, header->entries);
    needle__emit_i32(t, 2, header->encoding);
    if (data) {
        needle__emit_i32(t, 3, header->def_encoding);
        needle__emit_i32(t, 4, header->rep_encoding);
    }
    needle__emit_end(t);
    needle__emit_end(t);
}

static void logical_type(needle__emitter *t, int id, const needle__element *e)
{
    needle__emit_begin(t, id);
    needle__emit_begin(t, e->logical);
    if (e->logical == NEEDLE__LOGICAL_INTEGER) {
        needle__emit_byte(t, 1, (int8_t)e->precision);
        needle__emit_bool(t, 2, e->flag);
    } else if (e->logical == NEEDLE__LOGICAL_DECIMAL) {
        needle__emit_i32(t, 1, e->scale);
        needle__emit_i32(t, 2, e->precision);
    } else if (e->logical == NEEDLE__LOGICAL_TIME || e->logical == NEEDLE__LOGICAL_TIMESTAMP) {
        needle__emit_bool(t, 1, e->flag);
        needle__emit_begin(t, 2);
        needle__emit_empty(t, e->scale / 3); /* MILLIS, MICROS or NANOS */
        needle__emit_end(t);
    } else if (e->logical == NEEDLE__LOGICAL_VARIANT) {
        needle__emit_byte(t, 1, 1); /* specification_version */
    }
    needle__emit_end(t);
    needle__emit_end(t);
}

static void schema_element(needle__emitter *t, const needle__element *e, bool root)
{
    needle__emit_begin(t, 0);
    if (e->physical >= 0)
        needle__emit_i32(t, 1, e->physical);
    if (e->physical == NEEDLE__PHYSICAL_FIXED)
        needle__emit_i32(t, 2, e->length);
    if (!root)
        needle__emit_i32(t, 3, e->repetition);
    needle__emit_text(t, 4, e->name);
    if (e->physical < 0)
        needle__emit_i32(t, 5, e->child_count);
    if (e->converted != NEEDLE__CONVERTED_NONE)
        needle__emit_i32(t, 6, e->converted);
    if (e->logical == NEEDLE__LOGICAL_DECIMAL) {
        needle__emit_i32(t, 7, e->scale);
        needle__emit_i32(t, 8, e->precision);
    }
    if (e->has_id)
        needle__emit_i32(t, 9, e->id);
    if (e->logical_thrift.left > 0)
        needle__emit_encoded(t, 10, e->logical_thrift);
    else if (e->logical != NEEDLE__LOGICAL_NONE && e->physical != NEEDLE__PHYSICAL_INT96)
        logical_type(t, 10, e);
    needle__emit_end(t);
}

static void statistics(needle__emitter *t, int id, const needle__out_column *column, bool skippable)
{
    needle__emit_begin(t, id);
    needle__emit_i64(t, 3, column->nulls);
    if (column->bounded && skippable) {
        needle__emit_binary(t, 5, column->max.bytes, column->max.size);
        needle__emit_binary(t, 6, column->min.bytes, column->min.size);
        needle__emit_bool(t, 7, column->max.exact);
        needle__emit_bool(t, 8, column->min.exact);
    }
    needle__emit_end(t);
}

static void page_encoding_stats(needle__emitter *t, int32_t type, needle__encoding encoding, uint64_t count)
{
    needle__emit_begin(t, 0);
    needle__emit_i32(t, 1, type);
    needle__emit_i32(t, 2, (int32_t)encoding);
    needle__emit_i32(t, 3, (int32_t)count);
    needle__emit_end(t);
}

/* Iceberg's Java reader skips row groups by their bounds and, where the encoding statistics allow it, by
 * their dictionaries. It takes milliseconds for microseconds, orders UUIDs with a sign, and fails on JSON. */
static bool misleads_iceberg(const needle__field *field)
{
    return field->type == NEEDLE__JSON || field->type == NEEDLE__UUID ||
           (field->type == NEEDLE__TIMESTAMP && field->scale == 3);
}

static void column_meta_data(needle__emitter *t, int id, const needle__out_leaf *leaf,
                             const needle__out_footer *footer, const needle__out_column *column)
{
    bool dictionary = column->encoding == NEEDLE__ENCODING_RLE_DICTIONARY;
    needle__emit_begin(t, id);
    needle__emit_i32(t, 1, (int32_t)leaf->physical);
    needle__emit_list(t, 2, NEEDLE__EMIT_I32, 2 + dictionary);
    if (dictionary)
        needle__emit_i32(t, 0, NEEDLE__ENCODING_PLAIN);
    needle__emit_i32(t, 0, NEEDLE__ENCODING_RLE);
    needle__emit_i32(t, 0, (int32_t)column->encoding);
    needle__emit_list(t, 3, NEEDLE__EMIT_BINARY, leaf->name_count);
    for (size_t i = 0; i < leaf->name_count; i++)
        needle__emit_text(t, 0, leaf->names[i]);
    needle__emit_i32(t, 4, (int32_t)footer->codec);
    needle__emit_i64(t, 5, column->entries);
    needle__emit_i64(t, 6, column->plain_size);
    needle__emit_i64(t, 7, column->span.size);
    needle__emit_i64(t, 9, column->data_offset);
    if (dictionary)
        needle__emit_i64(t, 11, column->span.offset);
    bool skippable = !footer->for_iceberg || !misleads_iceberg(leaf->field);
    statistics(t, 12, column, skippable);
    if (skippable) {
        needle__emit_list(t, 13, NEEDLE__EMIT_STRUCT, 1 + dictionary);
        if (dictionary)
            page_encoding_stats(t, NEEDLE__PAGE_DICTIONARY, NEEDLE__ENCODING_PLAIN, 1);
        page_encoding_stats(t, NEEDLE__PAGE_DATA, column->encoding, column->data_pages);
    }
    needle__emit_end(t);
}

static void column_chunk(needle__emitter *t, const needle__out_leaf *leaf, const needle__out_footer *footer,
                         const needle__out_column *column)
{
    needle__emit_begin(t, 0);
    needle__emit_i64(t, 2, 0); /* file_offset: deprecated, but required */
    column_meta_data(t, 3, leaf, footer, column);
    if (column->offset_index.size > 0) {
        needle__emit_i64(t, 4, column->offset_index.offset);
        needle__emit_i32(t, 5, (int32_t)column->offset_index.size);
    }
    if (column->column_index.size > 0) {
        needle__emit_i64(t, 6, column->column_index.offset);
        needle__emit_i32(t, 7, (int32_t)column->column_index.size);
    }
    needle__emit_end(t);
}

static void row_group(needle__emitter *t, const needle__out_footer *footer, const needle__out_group *group)
{
    uint64_t plain_size = 0, stored_size = 0;
    needle__emit_begin(t, 0);
    needle__emit_list(t, 1, NEEDLE__EMIT_STRUCT, footer->plan->leaf_count);
    for (size_t i = 0; i < footer->plan->leaf_count; i++) {
        column_chunk(t, &footer->plan->leaves[i], footer, &group->columns[i]);
        plain_size += group->columns[i].plain_size;
        stored_size += group->columns[i].span.size;
    }
    needle__emit_i64(t, 2, plain_size);
    needle__emit_i64(t, 3, group->rows);
    if (footer->sorted_count > 0)
        needle__emit_list(t, 4, NEEDLE__EMIT_STRUCT, footer->sorted_count);
    for (size_t i = 0; i < footer->sorted_count; i++) {
        needle__emit_begin(t, 0);
        needle__emit_i32(t, 1, (int32_t)footer->sorted_by[i]);
        needle__emit_bool(t, 2, false); /* descending */
        needle__emit_bool(t, 3, false); /* nulls_first */
        needle__emit_end(t);
    }
    needle__emit_i64(t, 5, group->columns[0].span.offset);
    needle__emit_i64(t, 6, stored_size);
    needle__emit_end(t);
}

void needle__emit_footer(needle__emitter *t, const needle__out_footer *footer)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < footer->group_count; i++)
        rows += footer->groups[i].rows;
    needle__emit_begin(t, 0);
    needle__emit_i32(t, 1, 1);
    needle__emit_list(t, 2, NEEDLE__EMIT_STRUCT, footer->plan->element_count);
    for (size_t i = 0; i < footer->plan->element_count; i++)
        schema_element(t, &footer->plan->elements[i], i == 0);
    needle__emit_i64(t, 3, rows);
    needle__emit_list(t, 4, NEEDLE__EMIT_STRUCT, footer->group_count);
    for (size_t i = 0; i < footer->group_count; i++)
        row_group(t, footer, &footer->groups[i]);
    if (footer->metadata_count > 0)
        needle__emit_list(t, 5, NEEDLE__EMIT_STRUCT, footer->metadata_count);
    for (size_t i = 0; i < footer->metadata_count; i++) {
        needle__emit_begin(t, 0);
        needle__emit_text(t, 1, footer->metadata[2 * i]);
        needle__emit_text(t, 2, footer->metadata[2 * i + 1]);
        needle__emit_end(t);
    }
    /* parquet-java trusts the bounds of byte arrays only if it can parse this form. */
    needle__emit_text(t, 6, "needle version " NEEDLE_VERSION_TEXT " (build release)");
    needle__emit_list(t, 7, NEEDLE__EMIT_STRUCT, footer->plan->leaf_count);
    for (size_t i = 0; i < footer->plan->leaf_count; i++) {
        needle__emit_begin(t, 0);
        needle__emit_empty(t, 1); /* TypeDefinedOrder */
        needle__emit_end(t);
    }
    needle__emit_end(t);
}
