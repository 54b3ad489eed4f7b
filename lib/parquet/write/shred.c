/* Shredding starts with one entry for each row and walks down to the leaf, a field at a time. An entry is
 * live while its definition level is the highest so far. A null or an empty list leaves the entry behind,
 * and any other list replaces it with one entry for each item. */
#include "parquet/write/shred.h"

#include "base/memory.h"
#include "column/scalar.h"

static uint32_t *rows_of(const needle__out_entries *entries)
{
    return (uint32_t *)(void *)entries->rows.data;
}

static bool resize(needle__out_entries *entries, size_t count)
{
    entries->defs.size = entries->reps.size = entries->rows.size = 0;
    return needle__buf_extend(&entries->defs, count) && needle__buf_extend(&entries->reps, count) &&
           needle__buf_extend(&entries->rows, count * sizeof(uint32_t));
}

/* Raises the live entries that are not null to the next level. Returns how many were null. */
static size_t pass_nulls(needle__shredded *s, const needle__column *column, uint8_t live, bool optional)
{
    uint8_t *defs = s->entries.defs.data;
    const uint32_t *rows = rows_of(&s->entries);
    size_t nulls = 0, count = s->entry_count;
    for (size_t i = 0; i < count; i++) {
        if (defs[i] != live)
            continue;
        bool null = needle__column_is_null(column, rows[i]);
        nulls += null;
        defs[i] = (uint8_t)(live + (optional & !null));
    }
    return nulls;
}

static bool expand_lists(needle__shredded *s, const needle__column *column, uint8_t live, uint8_t rep)
{
    needle__out_entries from = s->entries, *to = &s->spare;
    if (!resize(to, s->entry_count + column->children[0].length))
        return false;
    const int32_t *offsets = needle__column_offsets(column);
    size_t count = 0;
    for (size_t i = 0; i < s->entry_count; i++) {
        uint32_t row = rows_of(&from)[i];
        size_t items = from.defs.data[i] == live ? (size_t)(offsets[row + 1] - offsets[row]) : 0;
        to->defs.data[count] = from.defs.data[i];
        rows_of(to)[count] = 0;
        for (size_t j = 0; j < items; j++) {
            to->defs.data[count + j] = live + 1;
            to->reps.data[count + j] = rep;
            rows_of(to)[count + j] = (uint32_t)((size_t)offsets[row] + j);
        }
        to->reps.data[count] = from.reps.data[i];
        count += NEEDLE__MAX(items, 1);
    }
    s->entries = *to;
    s->spare = from;
    s->entry_count = count;
    return true;
}

static needle_status make_levels(const needle__out_leaf *leaf, const needle__column *column,
                                 needle__shredded *s, needle_error *err)
{
    if (!resize(&s->entries, s->entry_count))
        return needle__no_memory(err);
    memset(s->entries.defs.data, 0, s->entry_count);
    memset(s->entries.reps.data, 0, s->entry_count);
    for (size_t i = 0; i < s->entry_count; i++)
        rows_of(&s->entries)[i] = (uint32_t)i;

    uint8_t def = 0, rep = 0;
    for (size_t depth = 0; depth < leaf->depth; depth++) {
        column = &column->children[leaf->steps[depth]];
        const needle__field *field = column->field;
        if (field->nullable)
            pass_nulls(s, column, def++, true);
        else if (column->null_count > 0 && pass_nulls(s, column, def, false) > 0)
            return needle__fail(err, NEEDLE_EINVAL, "\"%s\" is not nullable, but holds a null", field->name);
        if ((field->type == NEEDLE__LIST || field->type == NEEDLE__MAP) &&
            !expand_lists(s, column, def++, ++rep))
            return needle__no_memory(err);
    }

    uint32_t *rows = rows_of(&s->entries);
    const uint8_t *defs = s->entries.defs.data;
    size_t count = 0;
    for (size_t i = 0; i < s->entry_count; i++) {
        rows[count] = rows[i];
        count += defs[i] == def;
    }
    s->values.count = count;
    s->defs = defs;
    s->reps = rep ? s->entries.reps.data : NULL;
    return NEEDLE_OK;
}

/* Only a null that covers bytes, which Arrow allows, makes it necessary to move any. */
static bool take_byte_arrays(const needle__column *column, const uint32_t *rows, needle__shredded *s)
{
    size_t count = s->values.count;
    const int32_t *from = needle__column_offsets(column);
    s->values.data = column->data.data ? column->data.data : (const uint8_t *)"";
    s->values.offsets = from;
    if (!rows)
        return true;
    int32_t *to = (int32_t *)(void *)needle__buf_extend(&s->offsets, (count + 1) * sizeof *to);
    if (!to)
        return false;
    to[0] = 0;
    for (size_t i = 0; i < count; i++)
        to[i + 1] = to[i] + (from[rows[i] + 1] - from[rows[i]]);
    s->values.offsets = to;
    if ((size_t)to[count] == column->data.size)
        return true;
    if (!needle__buf_extend(&s->data, (size_t)to[count]))
        return false;
    for (size_t i = 0; i < count; i++)
        memcpy(s->data.data + to[i], s->values.data + from[rows[i]], (size_t)(to[i + 1] - to[i]));
    s->values.data = s->data.data;
    return true;
}

/* Drops the bytes that only repeat the sign; false if they hold more. A byte array is big-endian. */
static bool narrow_decimal(const needle__out_leaf *leaf, const uint8_t *from, uint8_t *to)
{
    uint8_t sign = from[leaf->width - 1] & 0x80 ? 0xff : 0, lost = 0;
    for (size_t i = leaf->width; i < leaf->field->width; i++)
        lost |= from[i] ^ sign;
    for (size_t i = 0; i < leaf->width; i++)
        to[leaf->physical == NEEDLE__PHYSICAL_FIXED ? leaf->width - 1 - i : i] = from[i];
    return lost == 0;
}

static needle_status store_interval(const needle__out_leaf *leaf, const uint8_t *from, uint8_t *to,
                                    needle_error *err)
{
    enum { MS_NS = 1000000 };
    needle__interval interval;
    memcpy(&interval, from, sizeof interval);
    int64_t ms = interval.ns / MS_NS,
            least = leaf->storage == NEEDLE__STORAGE_SIGNED_INTERVAL ? INT32_MIN : 0;
    if (interval.ns % MS_NS != 0 || ms < least || ms > least + UINT32_MAX) {
        char text[NEEDLE__SCALAR_TEXT];
        *needle__put_interval(text, from) = '\0';
        return needle__fail(
            err, NEEDLE_EINVAL,
            "Parquet cannot hold the interval %s, whose time must be 0 to 2^32 - 1 whole milliseconds", text);
    }
    memcpy(to, (uint32_t[]){(uint32_t)interval.months, (uint32_t)interval.days, (uint32_t)ms}, leaf->width);
    return NEEDLE_OK;
}

static void store_int96(int64_t value, int32_t scale, uint8_t *to)
{
    uint64_t in_day;
    int64_t day =
        needle__floor_divide(value, (int64_t)needle__powers_of_ten[scale] * NEEDLE__DAY_SECONDS, &in_day);
    memcpy(to, &(uint64_t){in_day * needle__powers_of_ten[9 - scale]}, sizeof(uint64_t));
    memcpy(to + sizeof(uint64_t), &(int32_t){(int32_t)(day + NEEDLE__JULIAN_1970)}, sizeof(int32_t));
}

static needle_status take_fixed(const needle__out_leaf *leaf, const needle__column *column,
                                const uint32_t *rows, needle__shredded *s, needle_error *err)
{
    const needle__field *field = leaf->field;
    size_t width = leaf->width, count = s->values.count;
    const uint8_t *from = column->data.data;
    bool as_is = field->width == width && field->type != NEEDLE__DECIMAL;
    s->values.data = from;
    if (as_is && !rows)
        return NEEDLE_OK;
    uint8_t *to = needle__buf_extend(&s->data, count * width);
    if (!to)
        return needle__no_memory(err);
    s->values.data = to;
    for (size_t i = 0; i < count; i++, to += width) {
        size_t row = rows ? rows[i] : i;
        if (as_is) {
            memcpy(to, from + row * width, width);
        } else if (field->type == NEEDLE__BOOL) {
            *to = needle__bit(from, row);
        } else if (field->type == NEEDLE__INTERVAL) {
            NEEDLE__TRY(store_interval(leaf, from + row * field->width, to, err));
        } else if (leaf->storage == NEEDLE__STORAGE_INT96) {
            store_int96(needle__column_int(column, row), field->scale, to);
        } else if (leaf->storage == NEEDLE__STORAGE_INT128 || leaf->storage == NEEDLE__STORAGE_UINT128) {
            memcpy(to, from + row * field->width, width);
        } else if (field->type != NEEDLE__DECIMAL) {
            int32_t value = (int32_t)needle__column_int(column, row);
            memcpy(to, &value, sizeof value);
        } else if (!narrow_decimal(leaf, from + row * field->width, to)) {
            return needle__fail(err, NEEDLE_EINVAL, "a decimal has more than %d digits", field->precision);
        }
    }
    return NEEDLE_OK;
}

needle_status needle__shred(const needle__out_leaf *leaf, const needle__column *batch, needle__shredded *out,
                            needle_error *err)
{
    const needle__column *column = batch;
    for (size_t depth = 0; depth < leaf->depth; depth++)
        column = &column->children[leaf->steps[depth]];
    out->entry_count = batch->length;
    out->defs = out->reps = NULL;
    out->values = (needle__out_values){.count = batch->length, .width = leaf->width};
    out->data.size = out->offsets.size = 0;
    if (leaf->max_rep > 0 || column->null_count > 0)
        NEEDLE__TRY(make_levels(leaf, batch, out, err));

    const uint32_t *rows = out->values.count < column->length ? rows_of(&out->entries) : NULL;
    if (leaf->width > 0)
        return take_fixed(leaf, column, rows, out, err);
    return take_byte_arrays(column, rows, out) ? NEEDLE_OK : needle__no_memory(err);
}

void needle__shredded_release(needle__shredded *shredded)
{
    needle__buf *buffers[] = {&shredded->entries.defs, &shredded->entries.reps, &shredded->entries.rows,
                              &shredded->spare.defs,   &shredded->spare.reps,   &shredded->spare.rows,
                              &shredded->data,         &shredded->offsets};
    for (size_t i = 0; i < NEEDLE__COUNT(buffers); i++)
        needle__buf_release(buffers[i]);
}
