#include "lake/views/fold.h"

#include "base/hash.h"
#include "base/memory.h"
#include "column/key.h"
#include "lake/views/exact_sum.h"
#include "sort/order.h"

enum { STEP_ROWS = 1024, FEWEST_SLOTS = 64, SORTED_ROOM = 1 << 20 };

typedef struct {
    uint64_t hash;
    size_t key_end; /* in `keys`, where the next group's begins */
} group;

/* One column of every group. A key's values are in `values`, a row a group. An aggregate has a state for each
 * group: a count, a total, or for the least or greatest its row in `values` plus 1. */
typedef struct {
    needle__column values;
    needle__buf states;
    size_t state_size;
} group_column;

struct needle__fold {
    const needle__view_shape *shape;
    group_column *group_columns;
    size_t state_bytes; /* of one group */
    group *groups;
    size_t group_count, group_capacity;
    uint32_t *slots; /* a group's number plus 1, or 0 */
    size_t slot_count;
    needle__buf keys;
    needle__buf scratch;
    needle__column out;
};

needle_status needle__fold_open(const needle__view_shape *shape, needle__fold **out, needle_error *err)
{
    needle__fold *f = *out = needle__calloc(1, sizeof *f);
    if (!f || !(f->group_columns = needle__calloc(shape->stored.child_count, sizeof *f->group_columns)))
        return needle__no_memory(err);
    f->shape = shape;
    for (size_t i = 0; i < shape->stored.child_count; i++) {
        const needle__view_column *column = &shape->columns[i];
        f->group_columns[i].state_size = needle__view_uses_exact_sum(column)
                                             ? needle__exact_sum_size(&column->expression->type)
                                             : sizeof(uint64_t);
        f->state_bytes += f->group_columns[i].state_size;
        NEEDLE__TRY(needle__column_init(&f->group_columns[i].values, &shape->stored.children[i], err));
    }
    return needle__column_init(&f->out, &shape->stored, err);
}

void needle__fold_close(needle__fold *f)
{
    if (!f)
        return;
    for (size_t i = 0; f->group_columns && i < f->shape->stored.child_count; i++) {
        needle__column_release(&f->group_columns[i].values);
        needle__buf_release(&f->group_columns[i].states);
    }
    needle__column_release(&f->out);
    needle__buf_release(&f->keys);
    needle__buf_release(&f->scratch);
    free(f->group_columns);
    free(f->groups);
    free(f->slots);
    free(f);
}

size_t needle__fold_bytes(const needle__fold *f)
{
    size_t bytes = f->keys.size + f->group_count * (sizeof *f->groups + 2 * sizeof *f->slots);
    for (size_t i = 0; i < f->shape->stored.child_count; i++)
        bytes += needle__column_bytes(&f->group_columns[i].values) + f->group_columns[i].states.size;
    return bytes;
}

/* Makes room for `more` groups. */
static bool reserve(needle__fold *f, size_t more)
{
    size_t wanted = f->group_count + more, count = NEEDLE__MAX(f->slot_count, FEWEST_SLOTS);
    while (count < wanted * 2)
        count *= 2;
    if (!NEEDLE__GROW(f->groups, f->group_capacity, wanted))
        return false;
    if (count == f->slot_count)
        return true;
    uint32_t *slots = needle__calloc(count, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < f->group_count; i++) {
        size_t at = f->groups[i].hash & (count - 1);
        while (slots[at] != 0)
            at = (at + 1) & (count - 1);
        slots[at] = (uint32_t)i + 1;
    }
    free(f->slots);
    f->slots = slots;
    f->slot_count = count;
    return true;
}

/* Finds the group whose key has just been appended to `keys`, at `start`; a new one keeps it there. */
static uint32_t find_group(needle__fold *f, size_t start)
{
    const uint8_t *key = f->keys.data + start;
    size_t size = f->keys.size - start;
    uint64_t hash = needle__hash(key, size, 0);
    size_t at = hash & (f->slot_count - 1);
    for (; f->slots[at] != 0; at = (at + 1) & (f->slot_count - 1)) {
        const group *g = &f->groups[f->slots[at] - 1];
        size_t begin = g == f->groups ? 0 : g[-1].key_end;
        if (g->hash == hash && g->key_end - begin == size && memcmp(f->keys.data + begin, key, size) == 0) {
            f->keys.size = start;
            return f->slots[at] - 1;
        }
    }
    f->groups[f->group_count++] = (group){hash, f->keys.size};
    f->slots[at] = (uint32_t)f->group_count;
    return f->slots[at] - 1;
}

/* Gives the group of each row, and starts those that are new. */
static needle_status find_groups(needle__fold *f, const needle__column *batch, size_t first, size_t count,
                                 uint32_t *groups, needle_error *err)
{
    uint32_t first_rows[STEP_ROWS];
    size_t before = f->group_count;
    if (!reserve(f, count))
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        size_t start = f->keys.size, known = f->group_count;
        for (size_t k = 0; k < f->shape->key_count; k++) {
            const needle__column *part = &batch->children[k];
            size_t at = f->keys.size;
            uint32_t size =
                needle__key_encode(&part, 1, first + i, &f->keys) ? (uint32_t)(f->keys.size - at) + 1 : 0;
            needle__buf_append(&f->keys, &size, sizeof size);
        }
        NEEDLE__TRY(needle__buf_status(&f->keys, err));
        groups[i] = find_group(f, start);
        if (groups[i] == known)
            first_rows[known - before] = (uint32_t)(first + i);
    }
    for (size_t i = 0, added = f->group_count - before; added > 0 && i < f->shape->stored.child_count; i++) {
        group_column *l = &f->group_columns[i];
        if (i < f->shape->key_count)
            NEEDLE__TRY(needle__column_append_rows(&l->values, &batch->children[i], first_rows, added, err));
        else if (!needle__buf_zeros(&l->states, added * l->state_size))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

static needle_status keep_extreme(group_column *l, uint64_t *kept, int wanted, const needle__column *values,
                                  size_t row, needle_error *err)
{
    needle__order_view offered, held; /* not initialized whole, since this runs for each row */
    offered.parts[0] = values;
    held.parts[0] = &l->values;
    offered.count = held.count = 1;
    if (*kept != 0 && needle__order_compare(&offered, row, &held, *kept - 1) * wanted <= 0)
        return NEEDLE_OK;
    *kept = l->values.length + 1;
    return needle__column_append_slice(&l->values, values, row, 1, err);
}

static needle_status accumulate(needle__fold *f, size_t number, const needle__column *values, bool raw,
                                size_t first, size_t count, const uint32_t *groups, needle_error *err)
{
    const needle__view_column *column = &f->shape->columns[number];
    group_column *l = &f->group_columns[number];
    for (size_t i = 0, row = first; i < count; i++, row++) {
        void *state = l->states.data + groups[i] * l->state_size;
        if (needle__column_is_null(values, row))
            continue;
        if (column->function == NEEDLE__VIEW_COUNT)
            *(uint64_t *)state += raw ? 1 : (uint64_t)needle__column_int(values, row);
        else if (!needle__view_uses_exact_sum(column))
            NEEDLE__TRY(
                keep_extreme(l, state, column->function == NEEDLE__VIEW_MAX ? 1 : -1, values, row, err));
        else if (raw)
            needle__exact_sum_add(state, values, row);
        else if (!needle__exact_sum_merge(state, &column->expression->type,
                                          needle__column_value(values, row)))
            return needle__fail(err, NEEDLE_ECORRUPT,
                                "a part of the view \"%s\" holds a damaged sum in \"%s\"",
                                f->shape->table->name, values->field->name);
    }
    return NEEDLE_OK;
}

needle_status needle__fold_add(needle__fold *f, const needle__column *batch, bool raw, size_t *first,
                               size_t room, needle_error *err)
{
    uint32_t groups[STEP_ROWS];
    size_t step = NEEDLE__MIN(room / f->state_bytes, STEP_ROWS - 1) + 1;
    while (*first < batch->length) {
        size_t count = NEEDLE__MIN(batch->length - *first, step);
        NEEDLE__TRY(find_groups(f, batch, *first, count, groups, err));
        for (size_t i = f->shape->key_count; i < f->shape->stored.child_count; i++)
            NEEDLE__TRY(accumulate(f, i, &batch->children[i], raw, *first, count, groups, err));
        *first += count;
        if (needle__fold_bytes(f) >= room)
            break;
    }
    return NEEDLE_OK;
}

static needle_status put_state(needle__fold *f, size_t number, const void *state, needle__column *out,
                               needle_error *err)
{
    const needle__view_column *column = &f->shape->columns[number];
    uint64_t lead = *(const uint64_t *)state; /* of a total, its count */
    if (column->function == NEEDLE__VIEW_COUNT)
        return needle__column_append_value(out, (needle__bytes){state, sizeof lead}, 1, err);
    if (lead == 0)
        return needle__column_append_nulls(out, 1, err);
    if (!needle__view_uses_exact_sum(column))
        return needle__column_append_slice(out, &f->group_columns[number].values, lead - 1, 1, err);
    f->scratch.size = 0;
    needle__exact_sum_store(state, &column->expression->type, &f->scratch);
    NEEDLE__TRY(needle__buf_status(&f->scratch, err));
    return needle__column_append_value(out, needle__buf_bytes(&f->scratch), 1, err);
}

needle_status needle__fold_take(needle__fold *f, needle__column **batch, needle_error *err)
{
    size_t count = f->group_count;
    *batch = &f->out;
    needle__column_clear(&f->out);
    if (count == 0)
        return NEEDLE_OK;
    for (size_t i = 0; i < f->shape->stored.child_count; i++) {
        group_column *l = &f->group_columns[i];
        if (i < f->shape->key_count)
            NEEDLE__TRY(needle__column_append_slice(&f->out.children[i], &l->values, 0, count, err));
        for (size_t at = 0; at < l->states.size; at += l->state_size)
            NEEDLE__TRY(put_state(f, i, l->states.data + at, &f->out.children[i], err));
        needle__column_clear(&l->values);
        l->states.size = 0;
    }
    f->group_count = f->keys.size = 0;
    memset(f->slots, 0, f->slot_count * sizeof *f->slots);
    return needle__column_commit(&f->out, NULL, count, err);
}

typedef struct {
    needle__fold *fold;
    needle__batches sorted;
    needle__column *batch; /* of `sorted`, folded up to `row` */
    size_t row;
    bool ended;
} sorted_folder;

static needle_status next_folded(void *self, needle__column **out, needle_error *err)
{
    sorted_folder *s = self;
    *out = NULL;
    while (!s->ended && (needle__fold_bytes(s->fold) < SORTED_ROOM || s->fold->group_count < 2)) {
        if (!s->batch || s->row == s->batch->length) {
            s->row = 0;
            NEEDLE__TRY(s->sorted.next(s->sorted.self, &s->batch, err));
            s->ended = !s->batch;
        }
        if (s->batch)
            NEEDLE__TRY(needle__fold_add(s->fold, s->batch, false, &s->row, SORTED_ROOM, err));
    }
    needle__column *folded;
    NEEDLE__TRY(needle__fold_take(s->fold, &folded, err));
    if (!s->ended) { /* the last group may go on */
        size_t last = folded->length - 1, row = last;
        NEEDLE__TRY(needle__fold_add(s->fold, folded, false, &row, SIZE_MAX, err));
        needle__column_truncate(folded, last);
    }
    *out = folded->length > 0 ? folded : NULL;
    return NEEDLE_OK;
}

static void close_folded(void *self)
{
    sorted_folder *s = self;
    s->sorted.close(s->sorted.self);
    needle__fold_close(s->fold);
    free(s);
}

needle_status needle__fold_sorted(const needle__view_shape *shape, needle__batches sorted,
                                  needle__batches *out, needle_error *err)
{
    sorted_folder *s = needle__calloc(1, sizeof *s);
    *out = (needle__batches){0};
    if (!s) {
        sorted.close(sorted.self);
        return needle__no_memory(err);
    }
    s->sorted = sorted;
    needle_status st = needle__fold_open(shape, &s->fold, err);
    if (st == NEEDLE_OK)
        *out = (needle__batches){&shape->stored, s, next_folded, close_folded};
    else
        close_folded(s);
    return st;
}
