#include "index/build/row_indexer.h"

#include <inttypes.h>

#include "base/memory.h"
#include "column/key_form.h"
#include "index/build/column_binding.h"
#include "index/build/epoch_check.h"
#include "index/build/key_grouper.h"
#include "index/build/null_columns.h"
#include "index/build/zone_builder.h"
#include "store/uri.h"

/* A key grouper that fits the processor's cache is faster than one that flushes less often. */
enum { SMALLEST_GROUPER = 16 << 10, LARGEST_GROUPER = 32 << 20 };
enum { RANGES_AT_ONCE = 32, KEY_BYTES_AT_ONCE = 64 << 10 };

/* Rows of the batch that share a key, or elements where rows may have several. `key.next` is NULL for a null.
 */
typedef struct {
    needle__bytes key;
    uint64_t hash;
    size_t first, end;
} keyed_range;

struct needle__row_indexer {
    needle__builder *builder;
    const needle__settings *settings;
    uint64_t file;
    const needle__partition_value *values;
    size_t value_count;
    needle__row_ranges deleted;
    needle__binding binding;
    needle__file_record record; /* `rows` counts the rows added so far */
    needle__zone_builder zones;
    needle__buf key, scratch;
    needle__buf shown;     /* row ranges of the batch that dimensions index, counted from its start */
    bool hides_other_keys; /* a row that was left out for a forgotten key may have had other keys too */
    size_t grouper_count;
    needle__key_grouper groupers[]; /* of the keys, and then of each later table of postings */
};

needle_status needle__row_indexer_open(needle__builder *builder, uint64_t file, const needle__field *schema,
                                       const needle__partition_value *values, size_t value_count,
                                       needle__row_ranges deleted, uint32_t flags, needle__row_indexer **out,
                                       needle_error *err)
{
    *out = NULL;
    const needle__indexing_rules *rules = needle__builder_rules(builder);
    const needle__job *job = needle__builder_job(builder);
    bool covering = rules->settings->spec.covering != NULL;
    size_t groupers = 1 + needle__table_count(rules->settings) - NEEDLE__TABLE_DIMENSIONS;
    NEEDLE__TRY(needle__builder_expect(builder, file, err));
    needle__row_indexer *indexer =
        needle__calloc(1, sizeof *indexer + groupers * sizeof(needle__key_grouper));
    if (!indexer)
        return needle__no_memory(err);
    indexer->builder = builder;
    indexer->settings = rules->settings;
    indexer->file = file;
    indexer->values = values;
    indexer->value_count = value_count;
    indexer->deleted = covering ? deleted : (needle__row_ranges){0};
    indexer->record.flags = flags;
    indexer->grouper_count = groupers;

    size_t limit = NEEDLE__MIN(NEEDLE__MAX(job->memory_bytes / 8 / job->threads / groupers, SMALLEST_GROUPER),
                               LARGEST_GROUPER);
    for (size_t i = 0; i < groupers; i++)
        indexer->groupers[i] = (needle__key_grouper){
            .builder = builder,
            .table = i == 0 ? NEEDLE__TABLE_KEYS : NEEDLE__TABLE_DIMENSIONS + i - 1,
            .file = file,
            .limit = limit,
            .covering_size = i == 0 && covering ? needle__covering_size(rules->settings) : 0};
    needle_status st = needle__binding_open(&indexer->binding, rules, schema, values, value_count, err);
    if (st == NEEDLE_OK)
        *out = indexer;
    else
        needle__row_indexer_close(indexer);
    return st;
}

void needle__row_indexer_close(needle__row_indexer *indexer)
{
    if (!indexer)
        return;
    for (size_t i = 0; i < indexer->grouper_count; i++)
        needle__key_grouper_release(&indexer->groupers[i]);
    needle__binding_close(&indexer->binding);
    needle__buf_release(&indexer->key);
    needle__buf_release(&indexer->scratch);
    needle__buf_release(&indexer->shown);
    needle__zone_builder_release(&indexer->zones);
    free(indexer);
}

/* Appends all parts of a key but the last, in the form that they have in the whole key. */
static bool encode_leading_parts(const needle__column *const *parts, size_t part_count, size_t row,
                                 needle__buf *out)
{
    for (size_t i = 0; i < part_count; i++) {
        if (needle__column_is_null(parts[i], row))
            return false;
    }
    for (size_t i = 0; i + 1 < part_count; i++)
        needle__key_put_value(parts[i], row, false, out);
    return true;
}

/* Finds the next few row ranges from `row` on, so that the key grouper's cache misses for them overlap. Their
 * keys last until the next call. */
static needle_status next_ranges(needle__row_indexer *indexer, const needle__key_grouper *grouper,
                                 const needle__column *const *parts, size_t part_count, size_t row,
                                 keyed_range *row_ranges, size_t *count, needle_error *err)
{
    bool in_place = part_count == 1 && needle__field_is_bytes(parts[0]->field);
    bool leading = grouper->table == needle__table_of_leading_parts(indexer->settings);
    indexer->key.size = 0;
    size_t found = 0;
    for (; found < RANGES_AT_ONCE && row < parts[0]->length && indexer->key.size < KEY_BYTES_AT_ONCE;
         found++) {
        keyed_range *row_range = &row_ranges[found];
        size_t before = indexer->key.size;
        *row_range = (keyed_range){.first = row, .end = needle__key_next_change(parts, part_count, row)};
        if (in_place && !needle__column_is_null(parts[0], row))
            row_range->key = needle__column_value(parts[0], row);
        else if (leading ? encode_leading_parts(parts, part_count, row, &indexer->key)
                         : !in_place && needle__key_encode(parts, part_count, row, &indexer->key))
            row_range->key = (needle__bytes){(const uint8_t *)"", indexer->key.size - before};
        row = row_range->end;
    }
    NEEDLE__TRY(needle__buf_status(&indexer->key, err));
    uint64_t hashes[RANGES_AT_ONCE] = {0};
    for (size_t i = 0, at = 0; i < found; i++) {
        if (!in_place && row_ranges[i].key.left > 0) {
            row_ranges[i].key.next = indexer->key.data + at;
            at += row_ranges[i].key.left;
        }
        row_ranges[i].hash = hashes[i] = needle__key_hash(row_ranges[i].key);
    }
    needle__key_grouper_expect(grouper, hashes, found);
    *count = found;
    return NEEDLE_OK;
}

static inline void show(needle__row_indexer *indexer, size_t first, size_t end)
{
    if (indexer->grouper_count == 1)
        return;
    needle__row_range *last =
        indexer->shown.size ? (needle__row_range *)(void *)(indexer->shown.data + indexer->shown.size) - 1
                            : NULL;
    if (last && last->first + last->count == first)
        last->count += end - first;
    else
        needle__buf_append(&indexer->shown, &(needle__row_range){first, end - first}, sizeof *last);
}

/* Adds some rows of a range. */
static inline needle_status add_rows(needle__row_indexer *indexer, const keyed_range *row_range, size_t first,
                                     size_t end, needle_error *err)
{
    bool hidden = false;
    needle__covering *covering = NULL;
    if (row_range->key.next)
        NEEDLE__TRY(needle__key_grouper_add(indexer->groupers, row_range->key, row_range->hash,
                                            (needle__row_range){indexer->record.rows + first, end - first},
                                            &hidden, &covering, err));
    else
        indexer->record.null_keys += end - first;
    if (!hidden)
        show(indexer, first, end);
    if (!covering)
        return NEEDLE_OK;
    return needle__covering_add(indexer->settings, covering, indexer->binding.columns, first, end - first,
                                &indexer->groupers->extremes, &indexer->scratch, err);
}

static needle_status add_undeleted(needle__row_indexer *indexer, const keyed_range *row_range,
                                   needle_error *err)
{
    uint64_t base = indexer->record.rows;
    for (size_t first = row_range->first, at = needle__row_ranges_seek(indexer->deleted, base + first);
         first < row_range->end; at++) {
        if (at == indexer->deleted.count || indexer->deleted.items[at].first >= base + row_range->end)
            return add_rows(indexer, row_range, first, row_range->end, err);
        needle__row_range gone = indexer->deleted.items[at];
        if (gone.first > base + first)
            NEEDLE__TRY(add_rows(indexer, row_range, first, gone.first - base, err));
        first = gone.first + gone.count - base;
    }
    return NEEDLE_OK;
}

/* The rows of a batch whose keys are lists. */
typedef struct {
    needle__row_indexer *indexer;
    const needle__forgotten *forgotten;
    const uint8_t *hidden; /* may be NULL */
    bool *keyed;
} listed_keys;

static needle_status add_listed_key(void *context, needle__bytes key, needle__row_range row, bool *stop,
                                    needle_error *err)
{
    (void)stop;
    const listed_keys *l = context;
    l->keyed[row.first] = true;
    if (l->hidden && l->hidden[row.first] && !needle__forgotten_find(l->forgotten, key)) {
        l->indexer->hides_other_keys = true;
        return NEEDLE_OK;
    }
    needle__covering *none;
    bool hidden;
    row.first += l->indexer->record.rows;
    return needle__key_grouper_add(l->indexer->groupers, key, needle__key_hash(key), row, &hidden, &none,
                                   err);
}

/* A row that has a forgotten key is left out under all its keys. */
static needle_status add_listed_keys(needle__row_indexer *indexer, size_t length, needle_error *err)
{
    if (indexer->settings->spec.covering)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "covering values need a key that has one value in each row, and this key is a list");
    listed_keys l = {indexer, &needle__builder_rules(indexer->builder)->forgotten, NULL,
                     needle__arena_alloc(&indexer->binding.room.arena, length, sizeof *l.keyed)};
    bool stop = false;
    if (!l.keyed)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__binding_find_hidden(&indexer->binding, l.forgotten, length, &l.hidden, err));
    NEEDLE__TRY(needle__binding_visit_keys(&indexer->binding, NULL, 0, add_listed_key, &l, &stop, err));
    for (size_t row = 0; row < length; row++) {
        indexer->record.null_keys += !l.keyed[row];
        if (!l.hidden || !l.hidden[row])
            show(indexer, row, row + 1);
    }
    return NEEDLE_OK;
}

static needle_status add_keys(needle__row_indexer *indexer, size_t length, needle_error *err)
{
    const needle__column *const *parts = indexer->binding.columns;
    size_t part_count = indexer->settings->spec.key_column_count;
    for (size_t i = 0; i < part_count; i++) {
        if (!parts[i])
            return add_undeleted(indexer, &(keyed_range){.end = length}, err);
    }
    if (indexer->binding.elements->rows)
        return add_listed_keys(indexer, length, err);
    keyed_range row_ranges[RANGES_AT_ONCE];
    for (size_t row = 0, count; row < length;) {
        NEEDLE__TRY(next_ranges(indexer, indexer->groupers, parts, part_count, row, row_ranges, &count, err));
        for (const keyed_range *row_range = row_ranges; row_range < row_ranges + count;
             row = row_range++->end)
            NEEDLE__TRY(indexer->deleted.count > 0
                            ? add_undeleted(indexer, row_range, err)
                            : add_rows(indexer, row_range, row_range->first, row_range->end, err));
    }
    return NEEDLE_OK;
}

/* Adds the rows of a range that are among those shown. *at moves on through them. */
static needle_status add_shown(const needle__row_indexer *indexer, needle__key_grouper *grouper,
                               const keyed_range *row_range, size_t *at, needle_error *err)
{
    const needle__row_range *shown = (const needle__row_range *)(const void *)indexer->shown.data;
    for (; *at < indexer->shown.size / sizeof *shown && shown[*at].first < row_range->end; ++*at) {
        size_t first = NEEDLE__MAX(shown[*at].first, row_range->first),
               stop = shown[*at].first + shown[*at].count;
        size_t end = NEEDLE__MIN(stop, row_range->end);
        needle__covering *none;
        bool hidden;
        if (row_range->key.left > NEEDLE__MAX_KEY_BYTES &&
            needle__builder_give_up(indexer->builder, grouper->table))
            return NEEDLE_OK;
        if (first < end && row_range->key.next)
            NEEDLE__TRY(needle__key_grouper_add(
                grouper, row_range->key, row_range->hash,
                (needle__row_range){indexer->record.rows + first, end - first}, &hidden, &none, err));
        if (stop > row_range->end)
            break;
    }
    return NEEDLE_OK;
}

/* Adds the row of each of a range's elements, if that row is among those shown. */
static needle_status add_shown_elements(const needle__row_indexer *indexer, needle__key_grouper *grouper,
                                        const keyed_range *elements, const uint32_t *rows, needle_error *err)
{
    needle__row_ranges shown = {(const needle__row_range *)(const void *)indexer->shown.data,
                                indexer->shown.size / sizeof *shown.items};
    for (size_t i = elements->first; elements->key.next && i < elements->end; i++) {
        size_t at = needle__row_ranges_seek(shown, rows[i]);
        keyed_range row = {elements->key, elements->hash, rows[i], rows[i] + 1};
        NEEDLE__TRY(add_shown(indexer, grouper, &row, &at, err));
    }
    return NEEDLE_OK;
}

/* Indexes the shown rows by the values of `part_count` of the settings' columns from `first` on. */
static needle_status add_values(needle__row_indexer *indexer, needle__key_grouper *grouper, size_t first,
                                size_t part_count, needle_error *err)
{
    const needle__column *const *parts = indexer->binding.columns + first;
    const uint32_t *rows = indexer->binding.elements[first].rows;
    for (size_t i = 0; i < part_count; i++) {
        if (!parts[i])
            return NEEDLE_OK;
    }
    keyed_range row_ranges[RANGES_AT_ONCE];
    for (size_t row = 0, at = 0, count; row < parts[0]->length;) {
        NEEDLE__TRY(next_ranges(indexer, grouper, parts, part_count, row, row_ranges, &count, err));
        for (const keyed_range *row_range = row_ranges; row_range < row_ranges + count;
             row = row_range++->end)
            NEEDLE__TRY(rows ? add_shown_elements(indexer, grouper, row_range, rows, err)
                             : add_shown(indexer, grouper, row_range, &at, err));
    }
    return NEEDLE_OK;
}

needle_status needle__row_indexer_add(needle__row_indexer *indexer, const needle__column *batch,
                                      needle_error *err)
{
    if (batch->length > INT32_MAX)
        return needle__fail(err, NEEDLE_ELIMIT, "a batch holds at most %d rows", INT32_MAX);
    NEEDLE__TRY(needle__binding_load(&indexer->binding, batch, err));
    indexer->shown.size = 0;
    NEEDLE__TRY(add_keys(indexer, batch->length, err));
    NEEDLE__TRY(needle__buf_status(&indexer->shown, err));
    for (size_t i = 0; i < indexer->settings->spec.dimension_count; i++)
        NEEDLE__TRY(add_values(indexer, &indexer->groupers[1 + i],
                               needle__settings_dimension(indexer->settings, i), 1, err));
    if (indexer->settings->has_leading_parts)
        NEEDLE__TRY(add_values(indexer, &indexer->groupers[indexer->grouper_count - 1], 0,
                               indexer->settings->spec.key_column_count, err));
    const needle__column *time = indexer->binding.columns[needle__settings_time(indexer->settings)];
    if (time && needle__builder_rules(indexer->builder)->judges_times)
        NEEDLE__TRY(needle__epoch_check_batch(indexer->settings, time, &indexer->record.flags, err));
    NEEDLE__TRY(needle__zone_builder_add(&indexer->zones, indexer->settings, time, batch->length, err));
    indexer->record.rows += batch->length;
    return NEEDLE_OK;
}

static void warn_of_failed_rows(const needle__row_indexer *indexer, const char *uri)
{
    const needle__binding *binding = &indexer->binding;
    if (binding->failed)
        needle__control_log(&needle__builder_job(indexer->builder)->control, NEEDLE_LOG_WARNING,
                            "%s: the %s \"%s\" is null in some rows, since %s", needle__uri_show(uri).text,
                            needle__settings_role_name(binding->failed->role), binding->failed->name,
                            binding->failure.found ? binding->failure.why : "their text is not valid JSON");
}

static needle_status add_unnamed_hidden(needle__row_indexer *indexer, needle_error *err)
{
    size_t lane = needle__builder_take_lane(indexer->builder);
    needle_status st = needle__builder_add_hidden(indexer->builder, lane, NULL, indexer->file << 32, err);
    needle__builder_leave_lane(indexer->builder, lane);
    return st;
}

needle_status needle__row_indexer_finish(needle__row_indexer *indexer, const needle__mapped_file *file,
                                         needle_error *err)
{
    needle__file_record *record = &indexer->record;
    if (record->rows != file->rows)
        return needle__fail(err, NEEDLE_ECORRUPT, "%" PRIu64 " rows were read, but the file claims %" PRIu64,
                            record->rows, file->rows);
    for (size_t i = 0; i < indexer->grouper_count; i++)
        NEEDLE__TRY(needle__key_grouper_flush(&indexer->groupers[i], err));
    needle__time_bounds times;
    needle__bytes map = file->map;
    NEEDLE__TRY(needle__zone_builder_finish(&indexer->zones, &times, &map, err));
    if (indexer->hides_other_keys)
        NEEDLE__TRY(add_unnamed_hidden(indexer, err));
    warn_of_failed_rows(indexer, file->uri);
    record->size = file->identity.size;
    record->mtime_ns = file->identity.mtime_ns;
    record->min_ms = times.min_ms;
    record->max_ms = times.max_ms;
    record->flags |= needle__map_has_checksums(file->map) ? NEEDLE__FILE_CHECKSUMS : 0;
    record->flags |= times.nulls ? NEEDLE__FILE_NULL_TIMES : 0;
    bool null_columns;
    NEEDLE__TRY(needle__null_columns_exist(file->map, file->schema, &null_columns, err));
    record->flags |= null_columns ? NEEDLE__FILE_NULL_COLUMNS : 0;

    needle__buf *names = &indexer->key, *schema = &indexer->scratch;
    names->size = schema->size = 0;
    needle__fragment_encode_names(file->uri, file->identity.tag, indexer->values, indexer->value_count,
                                  names);
    needle__schema_encode(file->schema, schema);
    if (names->failed || schema->failed)
        return needle__no_memory(err);
    return needle__builder_add_file(indexer->builder, indexer->file, *record, needle__buf_bytes(names),
                                    needle__buf_bytes(schema), map, err);
}
