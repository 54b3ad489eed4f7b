/* A value is read as a series of 64-bit words that sort as the value does. A radix sort orders the rows by
 * one word, and then each group of tied rows by the next word, so no sort key is ever built. */
#include "sort/order.h"

#include "base/memory.h"
#include "base/system.h"

enum {
    TEXT_STEP = 7,  /* bytes of text in a word; the last byte counts those left, so a prefix sorts first */
    FEW = 48,       /* rows that an insertion sort handles faster */
    AHEAD = 16,     /* rows by which reading a value runs ahead of its use */
    MANY = 1 << 16, /* rows that are worth starting threads for */
    SLICES = 64,    /* into which those are cut */
    DEEPEST = 64    /* words after which ties go to a comparison sort, to bound the stack */
};

#define TOP_BIT (UINT64_C(1) << 63)

needle_status needle__order_resolve(needle__arena *arena, const needle__field *schema,
                                    const char *const *names, size_t count, needle__row_order *out,
                                    needle_error *err)
{
    if (count > NEEDLE__MAX_ORDER)
        return needle__fail(err, NEEDLE_EINVAL, "cannot sort by %zu columns; the most is %d", count,
                            NEEDLE__MAX_ORDER);
    needle__path *paths = needle__arena_alloc(arena, count, sizeof *paths);
    if (!paths)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (!names || !names[i])
            return needle__fail(err, NEEDLE_EINVAL, "the name of a column to sort by is NULL");
        NEEDLE__TRY(needle__field_resolve(schema, names[i], &paths[i], err));
        if (needle__field_is_nested(paths[i].field))
            return needle__fail(err, NEEDLE_EINVAL, "cannot sort by column \"%s\", which is nested",
                                names[i]);
        for (size_t j = 0; j < i; j++) {
            if (paths[j].field == paths[i].field)
                return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" is named twice", names[i]);
        }
    }
    *out = (needle__row_order){paths, count};
    return NEEDLE_OK;
}

void needle__order_bind(const needle__row_order *order, const needle__column *batch, needle__order_view *out)
{
    out->count = order->count;
    for (size_t i = 0; i < order->count; i++)
        out->parts[i] = needle__column_at(batch, &order->paths[i]);
}

static bool orders_as_bytes(const needle__field *field)
{
    return field->type >= NEEDLE__UTF8 && !needle__field_is_nested(field);
}

static uint64_t float_word(double value)
{
    if (value != value)
        return UINT64_MAX;
    uint64_t bits = value == 0 ? 0 : needle__load64(&value);
    return bits & TOP_BIT ? ~bits : bits | TOP_BIT;
}

static uint64_t text_word(needle__bytes value, size_t skip)
{
    size_t left = value.left - skip;
    if (left > TEXT_STEP)
        return (__builtin_bswap64(needle__load64(value.next + skip)) & ~UINT64_C(0xff)) | (TEXT_STEP + 1);
    uint64_t word = left;
    for (size_t i = 0; i < left; i++)
        word |= (uint64_t)value.next[skip + i] << (56 - 8 * i);
    return word;
}

static inline uint64_t word_at(const needle__column *column, size_t row, size_t depth)
{
    const needle__field *field = column->field;
    switch (field->type) {
    case NEEDLE__BOOL:
        return needle__bit(column->data.data, row);
    case NEEDLE__UINT:
        return (uint64_t)needle__column_int(column, row);
    case NEEDLE__FLOAT:
        return float_word(needle__column_float(column, row));
    case NEEDLE__DECIMAL:
        return needle__load64(column->data.data + (row + 1) * field->width - 8 * (depth + 1)) ^
               (depth == 0 ? TOP_BIT : 0);
    default:
        if (orders_as_bytes(field))
            return text_word(needle__column_value(column, row), depth * TEXT_STEP);
        if (field->width == 8)
            return needle__load64(column->data.data + row * 8) ^ TOP_BIT;
        return (uint64_t)needle__column_int(column, row) ^ TOP_BIT;
    }
}

static bool has_next_word(const needle__field *field, uint64_t word, size_t depth)
{
    if (orders_as_bytes(field))
        return (word & 0xff) > TEXT_STEP;
    return field->type == NEEDLE__DECIMAL && 8 * (depth + 1) < field->width;
}

static inline int compare_values(const needle__column *a, size_t a_row, const needle__column *b, size_t b_row)
{
    bool a_null = needle__column_is_null(a, a_row), b_null = needle__column_is_null(b, b_row);
    if (a_null || b_null)
        return a_null - b_null;
    if (orders_as_bytes(a->field))
        return needle__bytes_compare(needle__column_value(a, a_row), needle__column_value(b, b_row));
    for (size_t depth = 0;; depth++) {
        uint64_t x = word_at(a, a_row, depth), y = word_at(b, b_row, depth);
        if (x != y)
            return x < y ? -1 : 1;
        if (!has_next_word(a->field, x, depth))
            return 0;
    }
}

int needle__order_compare(const needle__order_view *a, size_t a_row, const needle__order_view *b,
                          size_t b_row)
{
    for (size_t i = 0; i < a->count; i++) {
        int order = compare_values(a->parts[i], a_row, b->parts[i], b_row);
        if (order != 0)
            return order;
    }
    return 0;
}

void needle__order_words(const needle__order_view *view, size_t row, uint64_t *words, size_t count)
{
    size_t at = 0;
    for (size_t part = 0, depth = 0; part < view->count && at < count; at++) {
        const needle__column *column = view->parts[part];
        if (needle__column_is_null(column, row))
            break;
        words[at] = word_at(column, row, depth);
        depth = has_next_word(column->field, words[at], depth) ? depth + 1 : 0;
        part += depth == 0;
    }
    while (at < count) /* no value is higher, as none follows a null */
        words[at++] = UINT64_MAX;
}

size_t needle__order_check(const needle__order_view *view, size_t length)
{
    for (size_t row = 1; row < length; row++) {
        if (needle__order_compare(view, row - 1, view, row) > 0)
            return row;
    }
    return length;
}

/* Rows and their current words, each with as much spare room. */
typedef struct {
    const needle__order_view *view;
    uint32_t *rows, *spare_rows;
    uint64_t *words, *spare_words;
    size_t threads;
} sorter;

static void insertion_sort(uint64_t *words, uint32_t *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t word = words[i];
        uint32_t row = rows[i];
        size_t j = i;
        for (; j > 0 && words[j - 1] > word; j--) {
            words[j] = words[j - 1];
            rows[j] = rows[j - 1];
        }
        words[j] = word;
        rows[j] = row;
    }
}

/* Least significant byte first, skipping the bytes in which no two words differ. */
static void radix_sort(const sorter *s, size_t first, size_t count)
{
    uint64_t *words = s->words + first, *other_words = s->spare_words + first, varying = 0;
    uint32_t *rows = s->rows + first, *other_rows = s->spare_rows + first;
    bool rising = true;
    for (size_t i = 1; i < count; i++) {
        varying |= words[i] ^ words[0];
        rising &= words[i - 1] <= words[i];
    }
    for (unsigned shift = 0; shift < 64 && !rising; shift += 8) {
        if ((varying >> shift & 0xff) == 0)
            continue;
        uint32_t next[256] = {0};
        for (size_t i = 0; i < count; i++)
            next[words[i] >> shift & 0xff]++;
        for (uint32_t byte = 0, total = 0; byte < 256; byte++) {
            total += next[byte];
            next[byte] = total - next[byte];
        }
        for (size_t i = 0; i < count; i++) {
            uint32_t to = next[words[i] >> shift & 0xff]++;
            other_words[to] = words[i];
            other_rows[to] = rows[i];
        }
        uint64_t *old_words = words;
        uint32_t *old_rows = rows;
        words = other_words, rows = other_rows;
        other_words = old_words, other_rows = old_rows;
    }
    if (rows != s->rows + first) {
        memcpy(other_words, words, count * sizeof *words);
        memcpy(other_rows, rows, count * sizeof *rows);
    }
}

static int compare_rows(const void *a, const void *b, void *view)
{
    uint32_t x = needle__load32(a), y = needle__load32(b);
    int order = needle__order_compare(view, x, view, y);
    return order ? order : (x > y) - (x < y);
}

/* Moves the rows with a null to the end, and returns the number of others. */
static size_t nulls_last(const sorter *s, const needle__column *column, size_t first, size_t count)
{
    uint32_t *rows = s->rows + first;
    size_t values = 0, nulls = 0;
    for (size_t i = 0; i < count; i++) {
        if (needle__column_is_null(column, rows[i]))
            s->spare_rows[first + nulls++] = rows[i];
        else
            rows[values++] = rows[i];
    }
    memcpy(rows + values, s->spare_rows + first, nulls * sizeof *rows);
    return values;
}

/* The rows lie anywhere in the column, so text is asked for early: first its offset, and then its bytes. */
static void load_words(const sorter *s, const needle__column *column, size_t first, size_t end, size_t depth)
{
    const int32_t *offsets = needle__field_is_bytes(column->field) ? needle__column_offsets(column) : NULL;
    for (size_t i = first; i < end; i++) {
        if (offsets && column->data.size > 0 && i + AHEAD < end) {
            __builtin_prefetch(offsets + s->rows[i + AHEAD]);
            __builtin_prefetch(column->data.data + offsets[s->rows[i + AHEAD / 2]]);
        }
        s->words[i] = word_at(column, s->rows[i], depth);
    }
}

static void sort_ties(const sorter *s, size_t first, size_t count, size_t part, size_t depth);

/* Sorts each group of rows with equal words by what follows that word. */
static void sort_tie_groups(const sorter *s, size_t first, size_t end, size_t part, size_t depth)
{
    for (size_t start = first, stop; start < end; start = stop) {
        uint64_t word = s->words[start];
        for (stop = start + 1; stop < end && s->words[stop] == word;)
            stop++;
        if (has_next_word(s->view->parts[part]->field, word, depth))
            sort_ties(s, start, stop - start, part, depth + 1);
        else
            sort_ties(s, start, stop - start, part + 1, 0);
    }
}

typedef struct {
    sorter one_thread;
    size_t part, depth;
    size_t bounds[SLICES + 1];
} slices;

static needle_status sort_slice(void *context, size_t task, size_t worker, needle_error *err)
{
    const slices *all = context;
    (void)worker, (void)err;
    sort_tie_groups(&all->one_thread, all->bounds[task], all->bounds[task + 1], all->part, all->depth);
    return NEEDLE_OK;
}

/* Groups of ties share no rows, so each thread takes a slice of whole groups. Returns false if one group
 * has most of the rows, because the threads are then of more use inside that group. */
static bool sort_tie_groups_on_threads(const sorter *s, size_t first, size_t end, size_t part, size_t depth)
{
    slices all = {*s, part, depth, {first}};
    all.one_thread.threads = 1;
    for (size_t i = 1; i <= SLICES; i++) {
        size_t at = NEEDLE__MAX(first + (end - first) * i / SLICES, all.bounds[i - 1]);
        while (at < end && s->words[at] == s->words[at - 1])
            at++;
        if (at - all.bounds[i - 1] > (end - first) / 2)
            return false;
        all.bounds[i] = at;
    }
    return needle__parallel(SLICES, s->threads, sort_slice, &all, NULL) == NEEDLE_OK;
}

/* Sorts rows that tie on all before word `depth` of column `part`. */
static void sort_ties(const sorter *s, size_t first, size_t count, size_t part, size_t depth)
{
    if (count < 2 || part == s->view->count)
        return;
    if (depth > DEEPEST) {
        qsort_r(s->rows + first, count, sizeof *s->rows, compare_rows, (void *)s->view);
        return;
    }
    const needle__column *column = s->view->parts[part];
    if (depth == 0 && column->null_count > 0) {
        size_t values = nulls_last(s, column, first, count);
        sort_ties(s, first + values, count - values, part + 1, 0);
        count = values;
    }
    size_t end = first + count;
    load_words(s, column, first, end, depth);
    if (count <= FEW)
        insertion_sort(s->words + first, s->rows + first, count);
    else
        radix_sort(s, first, count);
    if (s->threads < 2 || count < MANY || !sort_tie_groups_on_threads(s, first, end, part, depth))
        sort_tie_groups(s, first, end, part, depth);
}

needle_status needle__order_sort(const needle__order_view *view, size_t length, size_t threads,
                                 uint32_t **rows, needle_error *err)
{
    sorter s = {.view = view,
                .threads = threads,
                .rows = needle__malloc(length * sizeof *s.rows),
                .spare_rows = needle__malloc(length * sizeof *s.rows),
                .words = needle__malloc(length * sizeof *s.words),
                .spare_words = needle__malloc(length * sizeof *s.words)};
    *rows = NULL;
    if (s.rows && s.spare_rows && s.words && s.spare_words) {
        for (size_t i = 0; i < length; i++)
            s.rows[i] = (uint32_t)i;
        sort_ties(&s, 0, length, 0, 0);
        *rows = s.rows;
        s.rows = NULL;
    }
    free(s.rows);
    free(s.spare_rows);
    free(s.words);
    free(s.spare_words);
    return *rows ? NEEDLE_OK : needle__no_memory(err);
}
