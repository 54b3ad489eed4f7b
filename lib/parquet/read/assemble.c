/* A nested field's nulls and offsets come from the levels of its first leaf, and the other leaves only
 * have to agree with that leaf. The comment on needle__node explains the levels. */
#include "parquet/read/assemble.h"

#include "base/memory.h"
#include "parquet/logical/from_physical.h"
#include "parquet/logical/unshred.h"

void needle__assembler_release(needle__assembler *a)
{
    needle__buf_release(&a->levels.rep);
    needle__buf_release(&a->levels.def);
    needle__buf_release(&a->valid);
    needle__buf_release(&a->data);
    needle__buf_release(&a->ends);
}

size_t needle__assembler_memory(const needle__assembler *a)
{
    return a->levels.rep.capacity + a->levels.def.capacity + a->valid.capacity + a->data.capacity +
           a->ends.capacity;
}

static needle_status inconsistent(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "its levels do not fit together");
}

/* Fills `valid` with a byte for each of the node's values. */
static needle_status find_slots(needle__assembler *a, const needle__node *node, needle_error *err)
{
    const uint8_t *def = a->levels.def.data, *rep = a->levels.rep.size ? a->levels.rep.data : NULL;
    size_t entries = a->levels.def.size, slots = 0;
    a->valid.size = 0;
    if (!needle__buf_reserve(&a->valid, entries))
        return needle__no_memory(err);
    for (size_t i = 0; i < entries; i++) {
        a->valid.data[slots] = def[i] >= node->def;
        slots += def[i] >= node->slot_def && (!rep || rep[i] <= node->rep);
    }
    a->valid.size = slots;
    return NEEDLE_OK;
}

static bool start_offsets(needle__buf *offsets)
{
    return offsets->size > 0 || needle__buf_zeros(offsets, sizeof(int32_t));
}

static needle_status build_offsets(const needle__assembler *a, const needle__node *node,
                                   needle__column *column, needle_error *err)
{
    const needle__node *item = node->children;
    const uint8_t *def = a->levels.def.data, *rep = a->levels.rep.data;
    if (!start_offsets(&column->offsets) ||
        !needle__buf_extend(&column->offsets, a->valid.size * sizeof(int32_t)))
        return needle__no_memory(err);
    int32_t *end = (int32_t *)column->offsets.data + column->length;
    if ((size_t)*end + a->levels.def.size > INT32_MAX)
        return needle__fail(err, NEEDLE_ELIMIT, "a batch holds more than the limit of 2^31 list items");

    bool open = false; /* the last list has an item, so more may follow */
    for (size_t i = 0; i < a->levels.def.size; i++) {
        bool has_item = def[i] >= item->slot_def;
        if (rep[i] > node->rep) {
            if (!open || !has_item)
                return inconsistent(err);
            *end += rep[i] == item->rep;
        } else {
            open = has_item;
            if (def[i] >= node->slot_def) {
                end[1] = end[0] + has_item;
                end++;
            }
        }
    }
    return NEEDLE_OK;
}

/* Values are decoded with no gaps. These two move the last `values` of them apart, from the back. */
static bool spread_fixed(needle__column *column, const uint8_t *valid, size_t slots, size_t values)
{
    size_t width = column->field->width;
    if (!needle__buf_extend(&column->data, (slots - values) * width))
        return false;
    uint8_t *base = column->data.data + column->length * width;
    while (slots-- > values) {
        if (!valid[slots])
            memset(base + slots * width, 0, width);
        else if (width == 8)
            memcpy(base + slots * 8, base + --values * 8, 8);
        else
            memcpy(base + slots * width, base + --values * width, width);
    }
    return true;
}

static bool spread_offsets(needle__column *column, const uint8_t *valid, size_t slots, size_t values)
{
    if (!needle__buf_extend(&column->offsets, (slots - values) * sizeof(int32_t)))
        return false;
    int32_t *offsets = (int32_t *)column->offsets.data + column->length;
    for (; slots > values; slots--) {
        offsets[slots] = offsets[values];
        values -= valid[slots - 1];
    }
    return true;
}

static bool pack_booleans(needle__column *column, const uint8_t *valid, size_t slots, const uint8_t *values)
{
    if (!needle__bits_fill(&column->data, column->length, false, slots))
        return false;
    for (size_t i = 0, bit = column->length; i < slots; i++, bit++) {
        if (!valid || valid[i])
            column->data.data[bit / 8] |= (uint8_t)(*values++ << bit % 8);
    }
    return true;
}

static needle_status finish_leaf(needle__assembler *a, const needle__leaf *leaf, const needle__node *node,
                                 size_t values, needle__column *column, needle_error *err)
{
    const uint8_t *valid = NULL;
    size_t slots = values;
    if (values < a->levels.def.size) {
        NEEDLE__TRY(find_slots(a, node, err));
        slots = a->valid.size;
        valid = slots > values ? a->valid.data : NULL;
    }
    if (slots * column->field->width > NEEDLE__MAX_COLUMN_BYTES)
        return needle__fail(err, NEEDLE_ELIMIT, "a row holds more than the limit of %d MiB in one column",
                            NEEDLE__MAX_COLUMN_BYTES >> 20);

    bool done = true;
    if (column->field->type == NEEDLE__NULL)
        return needle__column_append_nulls(column, slots, err);
    if (column->field->type == NEEDLE__BOOL) {
        done = pack_booleans(column, valid, slots, a->data.data);
    } else if (needle__field_is_bytes(column->field)) {
        done = !valid || spread_offsets(column, valid, slots, values);
    } else {
        if (!needle__from_physical_is_copy(leaf))
            NEEDLE__TRY(
                needle__from_physical(leaf, (needle__sink){&a->data, &a->ends}, values, &column->data, err));
        done = !valid || spread_fixed(column, valid, slots, values);
    }
    return done ? needle__column_commit(column, valid, slots, err) : needle__no_memory(err);
}

static size_t child_holding(const needle__node *node, size_t child_count, size_t leaf)
{
    size_t low = 0, high = child_count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (node->children[middle].first_leaf <= leaf)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Reads one leaf into its column, and builds the fields above it whose first leaf it is. */
static needle_status read_leaf(needle__assembler *a, const needle__selection *s, size_t number,
                               const needle__node *node, needle__column *column, needle_error *err)
{
    const needle__leaf *leaf = &s->schema->leaves[number];
    const needle__node *nodes[NEEDLE__MAX_DEPTH];
    needle__column *columns[NEEDLE__MAX_DEPTH];
    size_t depth = 0;
    for (; column->field->child_count > 0; depth++) {
        size_t child = child_holding(node, column->field->child_count, number);
        nodes[depth] = node;
        columns[depth] = column;
        node = &node->children[child];
        column = &column->children[child];
    }

    a->levels.rep.size = a->levels.def.size = a->data.size = a->ends.size = 0;
    needle__sink sink = needle__from_physical_is_copy(leaf) ? (needle__sink){&column->data, &column->offsets}
                                                            : (needle__sink){&a->data, &a->ends};
    if (leaf->physical == NEEDLE__PHYSICAL_BYTE_ARRAY && !start_offsets(sink.ends))
        return needle__no_memory(err);
    needle__cursor *cursor;
    size_t values;
    NEEDLE__TRY(s->cursor(s->context, number, &cursor, err));
    NEEDLE__TRY(needle__cursor_read(cursor, s->row_ranges, s->range_count, &a->levels, sink, &values, err));

    for (size_t i = 0; i < depth; i++) {
        if (nodes[i]->first_leaf != number)
            continue;
        NEEDLE__TRY(find_slots(a, nodes[i], err));
        if (columns[i]->field->type != NEEDLE__STRUCT)
            NEEDLE__TRY(build_offsets(a, nodes[i], columns[i], err));
        NEEDLE__TRY(needle__column_commit(columns[i], a->valid.data, a->valid.size, err));
    }
    return finish_leaf(a, leaf, node, values, column, err);
}

static needle_status check_lengths(const needle__column *column, size_t expected, needle_error *err)
{
    if (column->length != expected)
        return inconsistent(err);
    if (column->field->type == NEEDLE__MAP && column->children->children[0].null_count > 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "a map has a null key");
    if (column->field->child_count > 0 && column->field->type != NEEDLE__STRUCT && expected > 0)
        expected = (size_t)needle__column_offsets(column)[expected];
    for (size_t i = 0; i < column->field->child_count; i++)
        NEEDLE__TRY(check_lengths(&column->children[i], expected, err));
    return NEEDLE_OK;
}

static needle_status blame(needle_status st, const char *column, needle_error *err)
{
    if (st == NEEDLE_ECORRUPT || st == NEEDLE_ELIMIT || st == NEEDLE_EUNSUPPORTED)
        return needle__error_prefix(err, st, "column \"%s\"", column);
    return st;
}

needle_status needle__assemble_leaf(needle__assembler *a, const needle__selection *selection, size_t index,
                                    size_t leaf, needle__column *column, needle_error *err)
{
    needle_status st = read_leaf(a, selection, leaf, &selection->schema->node.children[index], column, err);
    return st == NEEDLE_OK ? st : blame(st, selection->schema->leaves[leaf].path, err);
}

needle_status needle__assemble_check(const needle__column *column, size_t length, needle_error *err)
{
    return blame(check_lengths(column, length, err), column->field->name, err);
}

static needle_status read_stored(needle__assembler *a, const needle__selection *selection, size_t index,
                                 needle__column *column, needle_error *err)
{
    const needle__node *node = &selection->schema->node.children[index];
    size_t expected = column->length;
    for (size_t r = 0; r < selection->range_count; r++)
        expected += selection->row_ranges[r].count;

    bool missing = false;
    for (size_t leaf = node->first_leaf; leaf < node->first_leaf + node->leaf_count; leaf++) {
        needle_status st = needle__assemble_leaf(a, selection, index, leaf, column, err);
        if (st == NEEDLE__NEED_MORE)
            missing = true;
        else
            NEEDLE__TRY(st);
    }
    return missing ? NEEDLE__NEED_MORE : needle__assemble_check(column, expected, err);
}

needle_status needle__assemble(needle__assembler *a, const needle__selection *selection, size_t index,
                               needle__column *column, needle_error *err)
{
    const needle__node *node = &selection->schema->node.children[index];
    if (!node->has_variant)
        return read_stored(a, selection, index, column, err);
    needle__column stored = {0};
    needle_status st = needle__column_init(&stored, &selection->schema->stored->children[index], err);
    if (st == NEEDLE_OK)
        st = read_stored(a, selection, index, &stored, err);
    if (st == NEEDLE_OK)
        st = blame(needle__unshred(column, &stored, node, err), stored.field->name, err);
    needle__column_release(&stored);
    return st;
}
