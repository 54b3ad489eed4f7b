/* Evaluates an expression, one node at a time over a chunk of rows.
 *
 * The vectors of values form a stack. A node leaves its result in the vector that it is given, and uses
 * the vectors above that for its arguments. Every branch of a CASE is evaluated for every row, so a
 * failure travels with its row as a kind of null, and counts only if it reaches the result. */
#include "base/memory.h"
#include "column/scalar.h"
#include "expr/term.h"

enum { CHUNK_ROWS = 256, CHUNK_VALUES = 65536 };

/* A chunk that makes more text than the first is tried again with fewer rows. A single row that makes more
 * than the second fails, whichever rows came with it. */
enum { CHUNK_TEXT = 8 << 20, ROW_TEXT = 256 << 20 };

typedef struct {
    needle__value *values;
    const needle__term *
        *failed; /* where a row is not valid: the node at which it failed, or NULL for a null */
    uint8_t *valid;
} vector;

typedef struct {
    const needle__column *const *columns;
    size_t first, rows; /* of the chunk */
    size_t capacity;    /* of each vector */
    needle__scratch scratch;
    needle__expr_failure *failure; /* may be NULL */
} chunk;

uint8_t *needle__scratch_take(needle__scratch *scratch, size_t size)
{
    scratch->full |= size > scratch->room;
    if (scratch->full)
        return NULL;
    scratch->room -= size;
    uint8_t *memory = needle__arena_alloc(&scratch->arena, size + 1, 1);
    scratch->no_memory |= !memory;
    return memory;
}

bool needle__scratch_keep(needle__scratch *scratch, needle__value *out)
{
    size_t size = scratch->spelling.size;
    uint8_t *copy = needle__scratch_take(scratch, size);
    if (copy && size > 0)
        memcpy(copy, scratch->spelling.data, size);
    scratch->spelling.size = 0;
    out->bytes = (needle__bytes){copy, size};
    return copy != NULL;
}

void needle__scratch_release(needle__scratch *scratch)
{
    needle__arena_release(&scratch->arena);
    needle__buf_release(&scratch->spelling);
    needle__buf_release(&scratch->unescaped);
}

static vector above(const chunk *c, vector v, size_t steps)
{
    return (vector){v.values + steps * c->capacity, v.failed + steps * c->capacity,
                    v.valid + steps * c->capacity};
}

static const needle__column *column_of(const needle__term *node, const needle__column *const *columns)
{
    return node->arg_count ? &column_of(node->args[0], columns)->children[node->column]
                           : columns[node->input];
}

static void clear_failures(const chunk *c, vector v)
{
    memset(v.failed, 0, c->rows * sizeof(needle__term *));
}

static inline const needle__term *failure_of(vector v, size_t row)
{
    return v.valid[row] ? NULL : v.failed[row];
}

static inline void fail(const chunk *c, vector v, size_t row, const needle__term *node)
{
    v.valid[row] = false;
    v.failed[row] = c->scratch.lenient ? NULL : node;
}

static const needle__term *failure_among_args(const chunk *c, const needle__term *node, vector args,
                                              size_t row)
{
    const needle__term *failed = NULL;
    for (size_t a = 0; !failed && a < node->arg_count; a++)
        failed = failure_of(above(c, args, a), row);
    return failed;
}

static inline needle__value value_at(const needle__column *column, size_t row)
{
    const needle__field *type = column->field;
    needle__value value = {0};
    switch (type->type) {
    case NEEDLE__BOOL:
        value.exact = needle__bit(column->data.data, row);
        break;
    case NEEDLE__INT:
    case NEEDLE__DATE:
        value.exact = needle__column_int(column, row);
        break;
    case NEEDLE__UINT:
        value.exact = (uint64_t)needle__column_int(column, row);
        break;
    case NEEDLE__TIMESTAMP:
        value.exact = (__int128)needle__column_int(column, row) * (type->scale == 3 ? 1000 : 1);
        break;
    case NEEDLE__FLOAT:
        value.real = needle__column_float(column, row);
        break;
    case NEEDLE__DECIMAL:
        memcpy(&value.exact, column->data.data + row * type->width, sizeof value.exact);
        break;
    case NEEDLE__LIST:
        value.exact = needle__column_offsets(column)[row + 1] - needle__column_offsets(column)[row];
        break;
    case NEEDLE__STRUCT:
    case NEEDLE__MAP:
        break;
    default:
        value.bytes = needle__column_value(column, row);
    }
    return value;
}

static void load(const chunk *c, const needle__column *column, vector out)
{
    clear_failures(c, out);
    for (size_t i = 0, row = c->first; i < c->rows; i++, row++) {
        out.valid[i] = !needle__column_is_null(column, row);
        out.values[i] = out.valid[i] ? value_at(column, row) : (needle__value){0};
    }
}

static void evaluate(chunk *c, const needle__term *node, vector out);

static void fill(const chunk *c, needle__value value, bool valid, vector out)
{
    for (size_t i = 0; i < c->rows; i++)
        out.values[i] = value;
    memset(out.valid, valid, c->rows);
    clear_failures(c, out);
}

static void evaluate_args(chunk *c, const needle__term *node, vector out)
{
    for (size_t a = 0; a < node->arg_count; a++)
        evaluate(c, node->args[a], above(c, out, a));
}

static void apply(chunk *c, const needle__term *node, vector out)
{
    evaluate_args(c, node, out);
    for (size_t i = 0; i < c->rows; i++) {
        needle__value args[3];
        bool valid = true;
        for (size_t a = 0; a < node->arg_count; a++) {
            args[a] = above(c, out, a).values[i];
            valid &= above(c, out, a).valid[i];
        }
        if (!valid) {
            fail(c, out, i, failure_among_args(c, node, out, i));
        } else if (node->apply(node, args, &c->scratch)) {
            out.values[i] = args[0];
        } else {
            fail(c, out, i, node->tried || c->scratch.gave_null ? NULL : node);
            c->scratch.gave_null = false;
        }
    }
}

/* Three-valued logic: one `decisive` operand settles the result, and otherwise one failure fails it, and one
 * null makes it null. */
static inline void connect(vector out, size_t i, bool decisive, bool valid, bool truth,
                           const needle__term *failed)
{
    if (valid && truth == decisive) {
        out.values[i].exact = decisive;
        out.valid[i] = true;
    } else if (!valid && out.values[i].exact != decisive) {
        out.valid[i] = false;
        out.failed[i] = out.failed[i] ? out.failed[i] : failed;
    }
}

static void logic(chunk *c, const needle__term *node, vector out)
{
    bool decisive = node->kind == NEEDLE__TERM_OR;
    vector operand = above(c, out, 1);
    fill(c, (needle__value){.exact = !decisive}, true, out);
    for (size_t a = 0; a < node->arg_count; a++) {
        evaluate(c, node->args[a], operand);
        for (size_t i = 0; i < c->rows; i++)
            connect(out, i, decisive, operand.valid[i], operand.values[i].exact != 0, operand.failed[i]);
    }
}

static void among(chunk *c, const needle__term *node, vector out)
{
    vector subject = above(c, out, 1), item = above(c, out, 2);
    fill(c, (needle__value){.exact = false}, true, out);
    evaluate(c, node->args[0], subject);
    for (size_t a = 1; a < node->arg_count; a++) {
        evaluate(c, node->args[a], item);
        for (size_t i = 0; i < c->rows; i++) {
            bool valid = subject.valid[i] && item.valid[i];
            bool equal =
                valid && needle__value_order(&node->args[0]->type, &subject.values[i], &item.values[i]) == 0;
            const needle__term *failed = failure_of(subject, i);
            connect(out, i, true, valid, equal, failed ? failed : failure_of(item, i));
        }
    }
}

static void search_lists(chunk *c, const needle__term *node, vector out)
{
    const needle__column *lists = column_of(node->args[0], c->columns), *items = lists->children;
    const needle__field item_type = needle__operand_type(items->field), *common = &node->args[1]->type;
    evaluate(c, node->args[1], out);
    for (size_t i = 0, row = c->first; i < c->rows; i++, row++) {
        if (out.valid[i] && needle__column_is_null(lists, row))
            fail(c, out, i, NULL);
        if (!out.valid[i])
            continue;
        bool found = false;
        const int32_t *offsets = needle__column_offsets(lists);
        for (size_t at = (size_t)offsets[row]; !found && at < (size_t)offsets[row + 1]; at++) {
            if (needle__column_is_null(items, at))
                continue;
            needle__value item = value_at(items, at);
            found = needle__value_cast(&item_type, common, &item, &c->scratch) &&
                    needle__value_order(common, &item, &out.values[i]) == 0;
            c->scratch.gave_null = false;
        }
        out.values[i].exact = found;
    }
}

/* CASE and coalesce, from the last branch to the first, so that the first that applies is what stays. */
static void choose(chunk *c, const needle__term *node, vector out)
{
    vector result = above(c, out, 1), test = above(c, out, 2);
    bool tested = node->kind == NEEDLE__TERM_CASE;
    size_t a = node->arg_count - 1;
    for (evaluate(c, node->args[a], out); a > 0;) {
        evaluate(c, node->args[--a], result);
        if (tested)
            evaluate(c, node->args[--a], test);
        for (size_t i = 0; i < c->rows; i++) {
            if (tested && failure_of(test, i)) {
                fail(c, out, i, test.failed[i]);
            } else if (tested ? test.valid[i] && test.values[i].exact : result.valid[i] || result.failed[i]) {
                out.values[i] = result.values[i];
                out.failed[i] = result.failed[i];
                out.valid[i] = result.valid[i];
            }
        }
    }
}

static void concatenate(chunk *c, const needle__term *node, vector out)
{
    evaluate_args(c, node, out);
    for (size_t i = 0; i < c->rows; i++) {
        const needle__term *failed = failure_among_args(c, node, out, i);
        if (failed) {
            fail(c, out, i, failed);
            continue;
        }
        size_t size = 0;
        for (size_t a = 0; a < node->arg_count; a++)
            size += above(c, out, a).valid[i] ? above(c, out, a).values[i].bytes.left : 0;
        uint8_t *text = needle__scratch_take(&c->scratch, size), *end = text;
        for (size_t a = 0; text && a < node->arg_count; a++) {
            vector part = above(c, out, a);
            if (part.valid[i])
                end = mempcpy(end, part.values[i].bytes.next, part.values[i].bytes.left);
        }
        out.values[i].bytes = (needle__bytes){text, size};
        out.valid[i] = text != NULL;
        out.failed[i] = NULL;
    }
}

static void evaluate(chunk *c, const needle__term *node, vector out)
{
    switch (node->kind) {
    case NEEDLE__TERM_CONSTANT:
        c->scratch.loose_json |= node->type.type == NEEDLE__JSON;
        fill(c, node->value, !node->is_null, out);
        break;
    case NEEDLE__TERM_COLUMN:
        load(c, column_of(node, c->columns), out);
        break;
    case NEEDLE__TERM_APPLY:
        apply(c, node, out);
        break;
    case NEEDLE__TERM_IS_NULL:
        evaluate(c, node->args[0], out);
        for (size_t i = 0; i < c->rows; i++) {
            out.values[i].exact = !out.valid[i];
            out.valid[i] = !failure_of(out, i);
        }
        break;
    case NEEDLE__TERM_TRY:
        evaluate(c, node->args[0], out);
        clear_failures(c, out);
        break;
    case NEEDLE__TERM_AND:
    case NEEDLE__TERM_OR:
        logic(c, node, out);
        break;
    case NEEDLE__TERM_IN:
        among(c, node, out);
        break;
    case NEEDLE__TERM_LIST_CONTAINS:
        search_lists(c, node, out);
        break;
    case NEEDLE__TERM_CASE:
    case NEEDLE__TERM_COALESCE:
        choose(c, node, out);
        break;
    case NEEDLE__TERM_CONCAT:
        concatenate(c, node, out);
        break;
    }
}

static needle_status store_bytes(chunk *c, vector from, needle__column *out, needle_error *err)
{
    size_t size = 0;
    for (size_t i = 0; i < c->rows; i++)
        size += from.valid[i] ? from.values[i].bytes.left : 0;
    int32_t *ends;
    NEEDLE__TRY(needle__column_grow_offsets(out, c->rows, size, &ends, err));
    uint8_t *data = needle__buf_extend(&out->data, size);
    if (!data)
        return needle__no_memory(err);
    for (size_t i = 0; i < c->rows; i++) {
        needle__bytes value = from.valid[i] ? from.values[i].bytes : (needle__bytes){data, 0};
        data = value.left ? mempcpy(data, value.next, value.left) : data;
        ends[i + 1] = ends[i] + (int32_t)value.left;
    }
    return NEEDLE_OK;
}

static bool store_fixed(const chunk *c, vector from, needle__column *out)
{
    const needle__field *type = out->field;
    size_t start = out->data.size;
    if (!needle__buf_zeros(&out->data, c->rows * type->width))
        return false;
    for (size_t i = 0; i < c->rows; i++) {
        uint8_t *to = out->data.data + start + i * type->width;
        needle__value value = from.values[i];
        if (!from.valid[i])
            continue;
        if (type->type == NEEDLE__TIMESTAMP && type->scale == 3)
            value.exact /= 1000;
        if (type->type == NEEDLE__FLOAT)
            needle__float_store(value.real, type->width, to);
        else
            memcpy(to, type->type == NEEDLE__UUID ? (const void *)value.bytes.next : &value.exact,
                   type->width);
    }
    return true;
}

static bool store_bits(const chunk *c, vector from, needle__column *out)
{
    uint8_t truths[CHUNK_ROWS];
    for (size_t i = 0; i < c->rows; i++)
        truths[i] = from.valid[i] && from.values[i].exact;
    return needle__bits_pack(&out->data, out->length, truths, c->rows);
}

static needle_status store(chunk *c, vector from, needle__column *out, needle_error *err)
{
    if (needle__field_is_bytes(out->field))
        NEEDLE__TRY(store_bytes(c, from, out, err));
    else if (!(out->field->type == NEEDLE__BOOL ? store_bits(c, from, out) : store_fixed(c, from, out)))
        return needle__no_memory(err);
    if (c->scratch.no_memory || c->scratch.spelling.failed || c->scratch.unescaped.failed)
        return needle__no_memory(err);
    return needle__column_commit(out, from.valid, c->rows, err);
}

/* Stands for the node at which a row failed, where the result as a whole cannot be kept. */
static const needle__term unfit_result;

/* Other readers of a part fail on a json column that holds anything but strict JSON. */
static void check_results(chunk *c, const needle__term *root, vector results)
{
    const needle__term *unfit = root->kind == NEEDLE__TERM_TRY || root->tried ? NULL : &unfit_result;
    if (c->scratch.full)
        fail(c, results, 0, unfit);
    for (size_t i = 0; root->type.type == NEEDLE__JSON && c->scratch.loose_json && i < c->rows; i++) {
        if (results.valid[i] && !needle__json_is_strict(results.values[i].bytes, &c->scratch))
            fail(c, results, i, unfit);
    }
}

/* The values at which the row failed are gone, so they are computed again, over the results. */
static void describe_failure(chunk *c, const needle__term *node, size_t row, vector stack)
{
    needle__value args[3];
    c->failure->found = true;
    c->failure->row = c->first + row;
    needle__arena_release(&c->scratch.arena);
    c->scratch.room = ROW_TEXT;
    c->scratch.full = false;
    evaluate_args(c, node, stack);
    bool known = node != &unfit_result && !c->scratch.no_memory;
    for (size_t a = 0; a < node->arg_count; a++) {
        args[a] = above(c, stack, a).values[row];
        known &= above(c, stack, a).valid[row];
    }
    needle__failure_describe(node, known ? args : NULL, c->failure);
}

static void note_failure(chunk *c, vector results)
{
    for (size_t i = 0; c->failure && !c->failure->found && i < c->rows; i++) {
        const needle__column *excused = c->failure->excused;
        if (failure_of(results, i) && (!excused || needle__column_is_null(excused, c->first + i)))
            describe_failure(c, results.failed[i], i, results);
    }
}

static needle_status eval_chunks(chunk *c, const needle__term *root, size_t rows, vector stack,
                                 needle__column *out, needle_error *err)
{
    for (size_t most = c->capacity; c->first < rows;) {
        c->rows = NEEDLE__MIN(most, rows - c->first);
        needle__arena_release(&c->scratch.arena);
        c->scratch.room = c->rows > 1 ? CHUNK_TEXT : ROW_TEXT;
        c->scratch.full = false;
        evaluate(c, root, stack);
        if (c->scratch.full && c->rows > 1) {
            most = c->rows / 2;
            continue;
        }
        check_results(c, root, stack);
        NEEDLE__TRY(store(c, stack, out, err));
        note_failure(c, stack);
        c->first += c->rows;
    }
    return NEEDLE_OK;
}

needle_status needle__expr_check(const needle__expr *expr, const needle__column *const *columns, size_t rows,
                                 needle__column *out, needle__expr_failure *failure, needle_error *err)
{
    const needle__term *root = expr->root;
    if (rows == 0)
        return NEEDLE_OK;
    if (root->kind == NEEDLE__TERM_COLUMN)
        return needle__column_append_slice(out, column_of(root, columns), 0, rows, err);
    if (root->is_null)
        return needle__column_append_nulls(out, rows, err);
    chunk c = {.columns = columns,
               .capacity = NEEDLE__MIN(NEEDLE__MIN(rows, CHUNK_ROWS), CHUNK_VALUES / root->slots + 1),
               .scratch.lenient = expr->lenient,
               .failure = failure};
    size_t count = c.capacity * root->slots;
    vector stack = {.values = needle__calloc(count, sizeof(needle__value) + sizeof(needle__term *) + 1)};
    if (!stack.values)
        return needle__no_memory(err);
    stack.failed = (const needle__term **)(stack.values + count);
    stack.valid = (uint8_t *)(stack.failed + count);
    needle_status st = eval_chunks(&c, root, rows, stack, out, err);
    if (st == NEEDLE_OK && c.scratch.no_memory)
        st = needle__no_memory(err);
    needle__scratch_release(&c.scratch);
    free(stack.values);
    return st;
}

needle_status needle__expr_eval(const needle__expr *expr, const needle__column *batch, needle__match match,
                                needle__column *out, needle__expr_failure *failure, needle_error *err)
{
    const needle__column **columns = needle__calloc(expr->input_count, sizeof(needle__column *));
    needle_status st = columns ? NEEDLE_OK : needle__no_memory(err);
    for (size_t i = 0; st == NEEDLE_OK && i < expr->input_count; i++) {
        const needle__field *wanted = &expr->schema->children[expr->inputs[i]];
        ptrdiff_t found = needle__field_pair(batch->field, wanted, match);
        if (found >= 0 && needle__field_same(batch->children[found].field, wanted, match))
            columns[i] = &batch->children[found];
        else
            st = needle__fail(err, NEEDLE_EINVAL,
                              "the rows lack the column \"%s\", or have it with another type", wanted->name);
    }
    if (st == NEEDLE_OK)
        st = needle__expr_check(expr, columns, batch->length, out, failure, err);
    free(columns);
    return st;
}
