/* The orders are those of ColumnOrder in parquet.thrift. */
#include "parquet/write/bounds.h"

#include "base/memory.h"

static bool is_number(const needle__out_leaf *leaf)
{
    return leaf->field->type == NEEDLE__FLOAT ||
           (leaf->physical != NEEDLE__PHYSICAL_BYTE_ARRAY && leaf->physical != NEEDLE__PHYSICAL_FIXED);
}

static inline uint64_t bits_of(const uint8_t *value, size_t width)
{
    if (width >= 4)
        return width == 8 ? needle__load64(value) : needle__load32(value);
    return width == 1 ? value[0] : value[0] | (uint64_t)value[1] << 8;
}

static inline uint64_t sign_of(size_t width)
{
    return UINT64_C(1) << ((8 * width - 1) & 63);
}

/* An unsigned number that orders as the value does. */
static inline uint64_t rank_of(needle__type type, const uint8_t *value, size_t width)
{
    uint64_t bits = bits_of(value, width), sign = sign_of(width);
    if (type == NEEDLE__FLOAT && (bits & sign))
        return ~bits & (sign - 1);
    return type == NEEDLE__UINT ? bits : bits ^ sign;
}

static bool is_nan(const uint8_t *value, size_t width)
{
    static const uint64_t infinity_by_width[] = {
        [2] = 0x7c00, [4] = 0x7f800000, [8] = UINT64_C(0x7ff0000000000000)};
    uint64_t infinity = infinity_by_width[width];
    return (bits_of(value, width) & (sign_of(width) - 1)) > infinity;
}

static inline int compare_bytes(needle__bytes a, needle__bytes b, bool is_signed)
{
    if (is_signed && (a.next[0] ^ b.next[0]) & 0x80)
        return a.next[0] & 0x80 ? -1 : 1;
    return needle__bytes_compare(a, b);
}

int needle__out_bounds_compare(const needle__out_leaf *leaf, needle__bytes a, needle__bytes b)
{
    if (!is_number(leaf))
        return compare_bytes(a, b, leaf->field->type == NEEDLE__DECIMAL);
    uint64_t x = rank_of(leaf->field->type, a.next, a.left), y = rank_of(leaf->field->type, b.next, b.left);
    return (x > y) - (x < y);
}

static void add_numbers(needle__out_bounds *bounds, needle__type type, const needle__out_values *values,
                        size_t first, size_t end)
{
    size_t width = values->width, min = bounds->min, max = bounds->max;
    uint64_t least = rank_of(type, values->data + min * width, width);
    uint64_t greatest = rank_of(type, values->data + max * width, width);
    for (size_t i = first; i < end; i++) {
        uint64_t rank = rank_of(type, values->data + i * width, width);
        if (rank < least)
            least = rank, min = i;
        if (rank > greatest)
            greatest = rank, max = i;
    }
    bounds->min = (uint32_t)min;
    bounds->max = (uint32_t)max;
    /* By rank, NaNs lie beyond both infinities. */
    bounds->nan = type == NEEDLE__FLOAT &&
                  (is_nan(values->data + min * width, width) || is_nan(values->data + max * width, width));
}

void needle__out_bounds_add(needle__out_bounds *bounds, const needle__out_leaf *leaf,
                            const needle__out_values *values, size_t first, size_t end,
                            const uint32_t *indices, uint32_t *seen, uint32_t stamp)
{
    if (first == end)
        return;
    if (!bounds->any)
        *bounds = (needle__out_bounds){.min = (uint32_t)first, .max = (uint32_t)first, .any = true};
    if (is_number(leaf)) {
        add_numbers(bounds, leaf->field->type, values, first, end);
        return;
    }
    bool is_signed = leaf->field->type == NEEDLE__DECIMAL;
    needle__bytes min = needle__out_value(values, bounds->min), max = needle__out_value(values, bounds->max);
    for (size_t i = first; i < end; i++) {
        if (indices && seen[indices[i]] == stamp)
            continue;
        if (indices)
            seen[indices[i]] = stamp;
        needle__bytes value = needle__out_value(values, i);
        if (compare_bytes(value, max, is_signed) > 0)
            max = value, bounds->max = (uint32_t)i;
        else if (compare_bytes(value, min, is_signed) < 0)
            min = value, bounds->min = (uint32_t)i;
    }
}

/* Copies as much as fits. Text is cut between characters. */
static void shorten(needle__bytes value, bool text, needle__out_bound *out)
{
    out->size = NEEDLE__MIN(value.left, (size_t)NEEDLE__BOUND_MAX);
    out->exact = out->size == value.left;
    while (text && !out->exact && out->size > 0 && (value.next[out->size] & 0xc0) == 0x80)
        out->size--;
    memcpy(out->bytes, value.next, out->size);
}

/* In text, raising the last byte of a character keeps it valid, unless that is the highest byte that can end
 * one. */
bool needle__out_raise_prefix(uint8_t *bytes, size_t *size, bool text)
{
    for (; *size > 0; --*size) {
        uint8_t *last = &bytes[*size - 1];
        if (text ? *last != 0x7f && *last < 0xbf : *last != 0xff) {
            ++*last;
            return true;
        }
        while (text && *size > 1 && (bytes[*size - 1] & 0xc0) == 0x80)
            --*size;
    }
    return false;
}

/* A zero is written as -0.0 in a minimum and as +0.0 in a maximum. */
static void sign_zero(needle__out_bound *bound, bool negative)
{
    if ((bits_of(bound->bytes, bound->size) & (sign_of(bound->size) - 1)) == 0)
        bound->bytes[bound->size - 1] = negative ? 0x80 : 0;
}

bool needle__out_bounds_store(const needle__out_bounds *bounds, const needle__out_leaf *leaf,
                              const needle__out_values *values, needle__out_bound *min,
                              needle__out_bound *max)
{
    if (!bounds->any || bounds->nan || leaf->unordered || leaf->width > NEEDLE__BOUND_MAX)
        return false;
    needle__type type = leaf->field->type;
    bool text = type == NEEDLE__UTF8 || type == NEEDLE__JSON;
    shorten(needle__out_value(values, bounds->min), text, min);
    shorten(needle__out_value(values, bounds->max), text, max);
    if (type == NEEDLE__FLOAT) {
        sign_zero(min, true);
        sign_zero(max, false);
    }
    return max->exact || needle__out_raise_prefix(max->bytes, &max->size, text);
}
