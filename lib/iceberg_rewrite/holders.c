#include "iceberg_rewrite/holders.h"

#include "base/memory.h"
#include "iceberg_rewrite/index_filter.h"
#include "iceberg_rewrite/reader.h"

enum { MEMORY_A_SEARCH = 32 << 20, BATCH_BYTES = 1 << 20 };
enum { DELETED_ROW_ID = 2147483544 }; /* the column in which a position delete may repeat its row */

typedef struct {
    needle__source_file file;
    bool judged;
    bool read; /* more than its footer */
    uint64_t rows;
} suspect;

/* The top-level columns in which a file has the key columns. */
typedef struct {
    needle__field schema;
    needle__row_order key;
} projection;

typedef struct {
    needle__ice_holders *holders;
    needle__arena arena;
    projection of_rows, of_positions;
    needle__field deleted_row;
    suspect *suspects;
    size_t count;
    bool until_found;
    atomic_bool found;
} search;

static int compare_keys(const void *left, const void *right)
{
    return needle__bytes_compare(*(const needle__bytes *)left, *(const needle__bytes *)right);
}

static needle_status add_key(needle__ice_holders *h, needle_text text, needle__buf *key, needle_error *err)
{
    const needle__field *parts[NEEDLE__MAX_KEY_PARTS];
    for (size_t i = 0; i < h->job->key_count; i++)
        parts[i] = h->job->order.paths[i].field;
    if (!text.data && text.size > 0)
        return needle__fail(err, NEEDLE_EINVAL, "a key is NULL");
    key->size = 0;
    NEEDLE__TRY(needle__key_parse(parts, h->job->key_count, text, key, err));
    needle__bytes kept = {needle__arena_copy(&h->job->arena, key->data, key->size), key->size};
    if (key->failed || !kept.next || !needle__hash_map_add(&h->key_set, kept, 0))
        return needle__no_memory(err);
    if (h->key_set.count > h->key_count)
        h->keys[h->key_count++] = kept;
    return NEEDLE_OK;
}

needle_status needle__ice_holders_init(needle__ice_holders *h, needle__ice_job *job, const needle_text *keys,
                                       size_t key_count, needle_error *err)
{
    *h = (needle__ice_holders){.job = job,
                               .keys = needle__arena_alloc(&job->arena, key_count, sizeof *h->keys)};
    needle__buf key = {0};
    needle_status st = h->keys ? NEEDLE_OK : needle__no_memory(err);
    for (size_t i = 0; st == NEEDLE_OK && i < key_count; i++)
        st = add_key(h, keys[i], &key, err);
    needle__buf_release(&key);
    NEEDLE__TRY(st);
    qsort(h->keys, h->key_count, sizeof *h->keys, compare_keys);
    return job->opts.index ? needle__ice_index_filter(job, h->keys, h->key_count, &h->ruled_out, err)
                           : NEEDLE_OK;
}

void needle__ice_holders_release(needle__ice_holders *h)
{
    needle__hash_map_release(&h->key_set);
    needle__hash_map_release(&h->ruled_out);
    needle__hash_map_release(&h->verdicts);
}

needle_status needle__ice_holders_record(needle__ice_holders *h, const char *path, uint64_t rows,
                                         needle_error *err)
{
    path = needle__arena_text(&h->job->arena, path);
    if (!path || !needle__hash_map_add(&h->verdicts, needle__hash_key(path), (int64_t)rows))
        return needle__no_memory(err);
    return NEEDLE_OK;
}

uint64_t needle__ice_holders_rows(const needle__ice_holders *h, const char *path)
{
    const needle__hash_pair *verdict = needle__hash_map_find(&h->verdicts, needle__hash_key(path));
    return verdict ? (uint64_t)verdict->value : 0;
}

needle_status needle__ice_holders_others(const needle__ice_holders *h, const needle__row_order *order,
                                         const needle__column *batch, needle__buf *rows, needle_error *err)
{
    needle__order_view view;
    needle__order_bind(order, batch, &view);
    needle__buf key = {0};
    if (!needle__buf_reserve(&key, 1))
        return needle__no_memory(err);
    for (uint32_t row = 0; row < batch->length; row++) {
        key.size = 0;
        if (!needle__key_encode(view.parts, view.count, row, &key) ||
            !needle__hash_map_find(&h->key_set, needle__buf_bytes(&key)))
            needle__buf_append(rows, &row, sizeof row);
    }
    rows->failed |= key.failed;
    needle__buf_release(&key);
    return needle__buf_status(rows, err);
}

/* The key of an integer bound. Its width is that of the column when the file was written. */
static needle_status integer_key(needle__bytes bound, needle__buf *out, needle_error *err)
{
    needle__field field = {.name = "", .type = NEEDLE__INT, .width = (uint32_t)bound.left};
    needle__column column = {0};
    needle_status st = needle__column_init(&column, &field, err);
    if (st == NEEDLE_OK)
        st = needle__column_append_value(&column, bound, 1, err);
    if (st == NEEDLE_OK)
        needle__key_encode(&(const needle__column *){&column}, 1, 0, out);
    needle__column_release(&column);
    return st == NEEDLE_OK ? needle__buf_status(out, err) : st;
}

static bool any_key_between(const needle__ice_holders *h, needle__bytes lower, needle__bytes upper)
{
    size_t first = 0, end = h->key_count;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (needle__bytes_compare(h->keys[middle], lower) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first < h->key_count && needle__bytes_compare(h->keys[first], upper) <= 0;
}

static bool is_integer_bound(needle__bytes bound)
{
    return bound.left == sizeof(int32_t) || bound.left == sizeof(int64_t);
}

needle_status needle__ice_holders_is_key(const needle__ice_holders *h, needle__bytes value, bool *out,
                                         needle_error *err)
{
    needle__buf key = {0};
    needle_status st = NEEDLE_OK;
    if (h->job->order.paths->field->type == NEEDLE__INT && is_integer_bound(value)) {
        st = integer_key(value, &key, err);
        value = needle__buf_bytes(&key);
    }
    *out = st == NEEDLE_OK && needle__hash_map_find(&h->key_set, value);
    needle__buf_release(&key);
    return st;
}

/* Bounds are trusted only for the types that all writers order alike. */
static needle_status outside_bounds(const needle__ice_holders *h, const char *path, bool *out,
                                    needle_error *err)
{
    const needle__ice_input *input = needle__ice_base_find(&h->job->base, path);
    const needle__field *field = h->job->order.paths->field;
    *out = false;
    if (!input || h->job->key_count > 1 || !input->lower.next || !input->upper.next)
        return NEEDLE_OK;
    if (needle__field_is_bytes(field))
        *out = !any_key_between(h, input->lower, input->upper);
    if (field->type != NEEDLE__INT || !is_integer_bound(input->lower) || !is_integer_bound(input->upper))
        return NEEDLE_OK;
    needle__buf lower = {0}, upper = {0};
    needle_status st = integer_key(input->lower, &lower, err);
    if (st == NEEDLE_OK)
        st = integer_key(input->upper, &upper, err);
    *out = st == NEEDLE_OK && !any_key_between(h, needle__buf_bytes(&lower), needle__buf_bytes(&upper));
    needle__buf_release(&lower);
    needle__buf_release(&upper);
    return st;
}

static needle_status consider(search *s, needle__ice_entry *entry, needle_error *err)
{
    needle__ice_holders *h = s->holders;
    bool outside;
    if (entry->content == NEEDLE__ICE_VECTOR)
        return NEEDLE_OK;
    const needle__hash_pair *verdict = needle__hash_map_find(&h->verdicts, needle__hash_key(entry->path));
    if (verdict) {
        s->found = s->found || verdict->value > 0;
        return NEEDLE_OK;
    }
    needle__source_file *file = &s->suspects[s->count].file;
    NEEDLE__TRY(
        needle__ice_describe(&s->arena, &needle__ice_base_table(&h->job->base)->metadata, entry, file, err));
    const needle__hash_pair *indexed = needle__hash_map_find(&h->ruled_out, needle__hash_key(file->uri));
    NEEDLE__TRY(outside_bounds(h, entry->path, &outside, err));
    if (outside || (indexed && (uint64_t)indexed->value == entry->size))
        return needle__ice_holders_record(h, entry->path, 0, err);
    s->count++;
    return NEEDLE_OK;
}

static needle_status locate_key(search *s, projection *columns, needle_error *err)
{
    const needle__ice_job *job = s->holders->job;
    needle__path *paths = needle__arena_alloc(&s->arena, job->key_count, sizeof *paths);
    if (!paths)
        return needle__no_memory(err);
    for (size_t i = 0; i < job->key_count; i++) {
        if (!needle__ice_schema_find(&columns->schema, job->order_ids[i], &paths[i]))
            return needle__fail(err, NEEDLE_ELIMIT, "the key column is nested too deeply");
    }
    columns->key = (needle__row_order){paths, job->key_count};
    return NEEDLE_OK;
}

static needle_status project_key(search *s, needle_error *err)
{
    const needle__ice_job *job = s->holders->job;
    needle__field row = {.name = "", .type = NEEDLE__STRUCT};
    row.children = needle__arena_alloc(&s->arena, job->key_count, sizeof *row.children);
    if (!row.children)
        return needle__no_memory(err);
    for (size_t i = 0; i < job->key_count; i++) {
        const needle__field *top = &job->base.schema.children[job->order.paths[i].steps[0]];
        if (needle__field_pair(&row, top, NEEDLE__BY_ID) < 0)
            row.children[row.child_count++] = *top;
    }
    s->of_rows.schema = row;
    row.name = "row";
    row.id = DELETED_ROW_ID;
    row.has_id = row.nullable = true;
    s->deleted_row = row;
    s->of_positions.schema =
        (needle__field){.name = "", .type = NEEDLE__STRUCT, .children = &s->deleted_row, .child_count = 1};
    NEEDLE__TRY(locate_key(s, &s->of_rows, err));
    return locate_key(s, &s->of_positions, err);
}

static needle_status read_suspect(void *context, size_t number, size_t worker, needle_error *err)
{
    (void)worker;
    search *s = context;
    suspect *file = &s->suspects[number];
    if (s->until_found && s->found)
        return NEEDLE_OK;
    needle__ice_job *job = s->holders->job;
    const needle__ice_entry *entry = file->file.detail;
    bool has_positions = entry->content == NEEDLE__ICE_POSITIONS;
    const projection *columns = has_positions ? &s->of_positions : &s->of_rows;
    needle__ice_reader reader = {0};
    needle__buf others = {0};
    const needle__column *batch;
    needle_status st = needle__ice_reader_open(&reader, needle__ice_base_table(&job->base), &file->file,
                                               &columns->schema, err);
    if (st == NEEDLE_OK) {
        const needle__field *stored = &needle__scan_schema(reader.scan)->root;
        file->read = !has_positions || needle__field_pair(stored, &s->deleted_row, NEEDLE__BY_ID) >= 0;
        needle__scan_spare_memory(reader.scan, BATCH_BYTES);
    }
    while (file->read && st == NEEDLE_OK &&
           (st = needle__ice_reader_next(&reader, &batch, err)) == NEEDLE_OK && batch) {
        others.size = 0;
        st = needle__ice_holders_others(s->holders, &columns->key, batch, &others, err);
        file->rows += batch->length - others.size / sizeof(uint32_t);
    }
    needle__buf_release(&others);
    needle__ice_reader_close(&reader);
    NEEDLE__TRY(st);
    file->judged = true;
    if (file->rows > 0)
        s->found = true;
    needle__ice_job_advance(job, "search", 1);
    return NEEDLE_OK;
}

static needle_status run_search(search *s, needle__ice_entry *files, size_t count, needle_error *err)
{
    needle__ice_job *job = s->holders->job;
    s->suspects = needle__arena_alloc(&s->arena, count, sizeof *s->suspects);
    if (!s->suspects)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(consider(s, &files[i], err));
    NEEDLE__TRY(project_key(s, err));
    job->progress = 0;
    job->progress_total = s->count;
    size_t threads = NEEDLE__MIN(job->opts.threads, job->opts.memory_bytes / MEMORY_A_SEARCH + 1);
    NEEDLE__TRY(needle__parallel(s->count, threads, read_suspect, s, err));
    for (const suspect *file = s->suspects; file < s->suspects + s->count; file++) {
        const needle__ice_entry *entry = file->file.detail;
        s->holders->files_read += file->read;
        if (file->judged)
            NEEDLE__TRY(needle__ice_holders_record(s->holders, entry->path, file->rows, err));
    }
    return NEEDLE_OK;
}

needle_status needle__ice_holders_search(needle__ice_holders *h, needle__ice_entry *files, size_t count,
                                         bool until_found, needle_error *err)
{
    search s = {.holders = h, .until_found = until_found};
    needle_status st = run_search(&s, files, count, err);
    needle__arena_release(&s.arena);
    return st;
}
