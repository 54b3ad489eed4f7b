#include "index/build/fragment_builder.h"

#include <assert.h>

#include "base/memory.h"
#include "index/build/digest_choice.h"
#include "index/read/snapshot_internal.h"

enum {
    MOST_TABLES = NEEDLE__TABLE_DIMENSIONS + NEEDLE__MAX_DIMENSIONS + 1,
    MEMORY_A_SCAN = 16 << 20,
    POSTINGS_A_BUCKET = 64,
    KEY_BYTES_A_BUCKET = 4096
};

typedef struct {
    pthread_mutex_t lock;
    uint64_t postings[MOST_TABLES];
    uint64_t key_bytes[MOST_TABLES];
    uint64_t uncounted; /* postings since the lane was taken */
    needle__key_tally keys;
    bool has_digests; /* some key is known only by its digest */
} lane;

typedef struct {
    uint64_t hash;
    needle__span place;
} known_schema;

struct needle__builder {
    const needle__job *job;
    const needle__indexing_rules *rules;
    uint64_t ranges;
    size_t table_count;
    needle__sorter *sorters[MOST_TABLES];
    bool may_digest;
    atomic_bool given_up[MOST_TABLES];
    atomic_bool broken;
    atomic_size_t next_lane;
    _Atomic uint64_t postings;

    pthread_mutex_t lock; /* guards the dictionary, from here to `lanes` */
    needle__file_record *files;
    size_t file_count, file_capacity, files_added;
    needle__spill_buffer names, maps;
    needle__buf schema_bytes;
    known_schema *schemas;
    size_t schema_count, schema_capacity;
    lane lanes[];
};

needle_status needle__builder_open(const needle__job *job, const needle__indexing_rules *rules,
                                   uint64_t ranges, needle__builder **out, needle_error *err)
{
    *out = NULL;
    needle__builder *b = needle__calloc(1, sizeof *b + job->threads * sizeof(lane));
    if (!b)
        return needle__no_memory(err);
    b->job = job;
    b->rules = rules;
    b->ranges = ranges;
    b->table_count = needle__table_count(rules->settings);
    b->names = b->maps = (needle__spill_buffer){.folder = job->spill, .limit = job->memory_bytes / 64};
    pthread_mutex_init(&b->lock, NULL);
    for (size_t i = 0; i < job->threads; i++)
        pthread_mutex_init(&b->lanes[i].lock, NULL);

    /* Sorters get half of what the scans leave. The rest is for row indexers, the dictionary and the
     * allocator's slack. */
    uint64_t scans = NEEDLE__MIN(job->threads * MEMORY_A_SCAN, job->memory_bytes * 3 / 4);
    uint64_t share = (job->memory_bytes - scans) / 2 / (b->table_count - 1);
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < b->table_count; i++)
        st = needle__sorter_open(job->threads, i == NEEDLE__TABLE_HIDDEN ? job->memory_bytes / 32 : share,
                                 job->spill, &b->sorters[i], err);
    if (st == NEEDLE_OK)
        *out = b;
    else
        needle__builder_close(b);
    return st;
}

void needle__builder_close(needle__builder *b)
{
    if (!b)
        return;
    for (size_t i = 0; i < b->table_count; i++)
        needle__sorter_close(b->sorters[i]);
    for (size_t i = 0; i < b->job->threads; i++)
        pthread_mutex_destroy(&b->lanes[i].lock);
    pthread_mutex_destroy(&b->lock);
    needle__spill_buffer_release(&b->names);
    needle__spill_buffer_release(&b->maps);
    needle__buf_release(&b->schema_bytes);
    free(b->schemas);
    free(b->files);
    free(b);
}

const needle__job *needle__builder_job(const needle__builder *b)
{
    return b->job;
}

const needle__indexing_rules *needle__builder_rules(const needle__builder *b)
{
    return b->rules;
}

needle_status needle__builder_expect(needle__builder *b, uint64_t file, needle_error *err)
{
    if (file >= UINT32_MAX)
        return needle__fail(err, NEEDLE_ELIMIT, "a fragment holds at most %u files", UINT32_MAX);
    pthread_mutex_lock(&b->lock);
    bool room = NEEDLE__GROW(b->files, b->file_capacity, file + 1);
    while (room && b->file_count <= file)
        b->files[b->file_count++] = (needle__file_record){0};
    pthread_mutex_unlock(&b->lock);
    return room ? NEEDLE_OK : needle__no_memory(err);
}

static bool intern_schema(needle__builder *b, needle__bytes schema, uint32_t *number)
{
    known_schema wanted = {needle__hash(schema.next, schema.left, 0), {b->schema_bytes.size, schema.left}};
    for (size_t i = b->schema_count; i-- > 0;) {
        const known_schema *known = &b->schemas[i];
        *number = (uint32_t)i;
        if (known->hash == wanted.hash && known->place.size == schema.left &&
            memcmp(b->schema_bytes.data + known->place.offset, schema.next, schema.left) == 0)
            return true;
    }
    if (!NEEDLE__GROW(b->schemas, b->schema_capacity, b->schema_count + 1) ||
        !needle__buf_append(&b->schema_bytes, schema.next, schema.left))
        return false;
    *number = (uint32_t)b->schema_count;
    b->schemas[b->schema_count++] = wanted;
    return true;
}

needle_status needle__builder_add_file(needle__builder *b, uint64_t file, needle__file_record record,
                                       needle__bytes names, needle__bytes schema, needle__bytes map,
                                       needle_error *err)
{
    if (map.left % 8 != 0)
        return needle__fail(err, NEEDLE_EINVAL, "the size of a file map must be a multiple of 8");
    pthread_mutex_lock(&b->lock);
    record.names = (needle__span){needle__spill_buffer_size(&b->names), names.left};
    record.map = (needle__span){needle__spill_buffer_size(&b->maps), map.left};
    record.flags |= NEEDLE__FILE_PRESENT;
    needle_status st = intern_schema(b, schema, &record.schema) ? NEEDLE_OK : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__spill_buffer_append(&b->names, names.next, names.left, err);
    if (st == NEEDLE_OK)
        st = needle__spill_buffer_append(&b->maps, map.next, map.left, err);
    if (st == NEEDLE_OK) {
        b->files[file] = record;
        b->files_added++;
    } else {
        atomic_store(&b->broken, true);
    }
    pthread_mutex_unlock(&b->lock);
    return st;
}

bool needle__builder_is_sound(const needle__builder *b)
{
    return !atomic_load(&b->broken);
}

bool needle__builder_is_whole(const needle__builder *b)
{
    return needle__builder_is_sound(b) && b->files_added == b->file_count;
}

uint64_t needle__builder_postings(const needle__builder *b)
{
    return atomic_load(&b->postings);
}

/* Lanes are taken in turn, so that they fill evenly, and their last sorts share the cores evenly. */
size_t needle__builder_take_lane(needle__builder *b)
{
    size_t first = atomic_fetch_add(&b->next_lane, 1), count = NEEDLE__MAX(b->job->threads, 1);
    for (size_t i = 0; i < count; i++) {
        if (pthread_mutex_trylock(&b->lanes[(first + i) % count].lock) == 0)
            return (first + i) % count;
    }
    pthread_mutex_lock(&b->lanes[first % count].lock);
    return first % count;
}

void needle__builder_leave_lane(needle__builder *b, size_t number)
{
    atomic_fetch_add(&b->postings, b->lanes[number].uncounted);
    b->lanes[number].uncounted = 0;
    pthread_mutex_unlock(&b->lanes[number].lock);
}

needle_status needle__builder_add_posting(needle__builder *b, size_t number, size_t table, needle__bytes key,
                                          uint64_t hash, uint64_t tie, needle__bytes body, needle_error *err)
{
    assert(table < b->table_count);
    assert(body.left > 0);
    bool sorted = needle__table_is_sorted(b->rules->settings, table);
    needle__record record = {sorted ? needle__key_prefix(key) : hash, key, tie, body};
    b->lanes[number].postings[table]++;
    b->lanes[number].uncounted++;
    b->lanes[number].key_bytes[table] += key.left;
    if (table == NEEDLE__TABLE_KEYS)
        needle__key_tally_add(&b->lanes[number].keys, key, hash, needle__posting_body_rows(body));
    needle_status st = needle__sorter_add(b->sorters[table], number, &record, err);
    if (st != NEEDLE_OK)
        atomic_store(&b->broken, true);
    return st;
}

needle_status needle__builder_add_digest(needle__builder *b, size_t number, uint64_t digest, uint64_t entry,
                                         uint64_t tie, needle__bytes body, needle_error *err)
{
    b->lanes[number].has_digests = true;
    return needle__builder_add_posting(b, number, NEEDLE__TABLE_KEYS,
                                       (needle__bytes){(const uint8_t *)&entry, sizeof entry}, digest, tie,
                                       body, err);
}

void needle__builder_allow_digests(needle__builder *b)
{
    b->may_digest = true;
}

static bool stores_digests(const needle__builder *b)
{
    needle__key_tally keys = {0};
    for (size_t i = 0; i < b->job->threads; i++) {
        if (b->lanes[i].has_digests)
            return true;
        needle__key_tally_merge(&keys, &b->lanes[i].keys);
    }
    return b->may_digest && needle__key_tally_wants_digests(&keys, b->ranges);
}

/* A sidecar stores a dimension under the dimension's own number, and even if it has no values. */
static uint32_t own_number(const needle__settings *settings, uint32_t table)
{
    if (table < NEEDLE__TABLE_DIMENSIONS || table == needle__table_of_leading_parts(settings))
        return 0;
    return settings->columns[needle__settings_dimension(settings, table - NEEDLE__TABLE_DIMENSIONS)].table;
}

bool needle__builder_give_up(needle__builder *b, size_t table)
{
    bool optional = own_number(b->rules->settings, (uint32_t)table) != 0;
    atomic_store(&b->given_up[table], optional);
    return optional;
}

needle_status needle__builder_add_hidden(needle__builder *b, size_t number, const needle__forgotten_key *key,
                                         uint64_t tie, needle_error *err)
{
    static const uint8_t first_row[] = {0};
    needle__bytes digest =
        key ? (needle__bytes){key->digest, NEEDLE__HIDDEN_KEY_SIZE} : NEEDLE__UNNAMED_HIDDEN_KEY;
    return needle__builder_add_posting(b, number, NEEDLE__TABLE_HIDDEN, digest, needle__key_hash(digest), tie,
                                       (needle__bytes){first_row, sizeof first_row}, err);
}

static needle_status write_table(needle__builder *b, uint32_t table, uint64_t *pairs,
                                 needle__object_writer *writer, const needle__control *control,
                                 needle_error *err)
{
    uint64_t postings = 0, key_bytes = 0;
    for (size_t i = 0; i < b->job->threads; i++) {
        postings += b->lanes[i].postings[table];
        key_bytes += b->lanes[i].key_bytes[table];
    }
    uint32_t number = own_number(b->rules->settings, table);
    if ((postings == 0 && !number) || atomic_load(&b->given_up[table]))
        return NEEDLE_OK;
    needle__postings_layout layout = {.table = number ? number : table,
                                      .ranges = b->ranges,
                                      .pairs = pairs,
                                      .spill = b->job->spill,
                                      .digests = table == NEEDLE__TABLE_KEYS && stores_digests(b)};
    if (layout.digests)
        key_bytes = 0;
    if (!needle__table_is_sorted(b->rules->settings, table))
        layout.block_count = NEEDLE__MAX(postings / POSTINGS_A_BUCKET, key_bytes / KEY_BYTES_A_BUCKET) + 1;
    needle_status st = needle__postings_write(writer, &layout, b->sorters[table], control, err);
    needle__sorter_close(b->sorters[table]);
    b->sorters[table] = NULL;
    return st;
}

/* An object of one range of hashes sees only some of a file's keys, and keeps the count that it was given. */
static needle_status write_keys(needle__builder *b, needle__object_writer *writer,
                                const needle__control *control, needle_error *err)
{
    if (b->ranges > 1)
        return write_table(b, NEEDLE__TABLE_KEYS, NULL, writer, control, err);
    uint64_t *pairs = needle__calloc(b->file_count, sizeof *pairs);
    if (!pairs)
        return needle__no_memory(err);
    needle_status st = write_table(b, NEEDLE__TABLE_KEYS, pairs, writer, control, err);
    for (size_t i = 0; i < b->file_count; i++)
        b->files[i].keys = pairs[i];
    free(pairs);
    return st;
}

static needle_status write_spilled(needle__object_writer *writer, needle__section_kind kind,
                                   const needle__spill_buffer *spilled, needle_error *err)
{
    NEEDLE__TRY(needle__object_begin(writer, kind, 0, err));
    NEEDLE__TRY(needle__object_write_spilled(writer, spilled, err));
    return needle__object_end(writer, 0, err);
}

static needle_status write_dictionary(const needle__builder *b, needle__object_writer *writer,
                                      needle_error *err)
{
    NEEDLE__TRY(write_spilled(writer, NEEDLE__SECTION_MAPS, &b->maps, err));
    NEEDLE__TRY(write_spilled(writer, NEEDLE__SECTION_NAMES, &b->names, err));
    NEEDLE__TRY(needle__object_begin(writer, NEEDLE__SECTION_FILES, 0, err));
    NEEDLE__TRY(needle__object_write(writer, b->files, b->file_count * sizeof *b->files, err));
    NEEDLE__TRY(needle__object_end(writer, b->file_count, err));

    NEEDLE__TRY(needle__object_begin(writer, NEEDLE__SECTION_SCHEMAS, 0, err));
    for (size_t i = 0; i < b->schema_count; i++) {
        needle__span place = b->schemas[i].place;
        place.offset += b->schema_count * sizeof place;
        NEEDLE__TRY(needle__object_write(writer, &place, sizeof place, err));
    }
    NEEDLE__TRY(needle__object_write(writer, b->schema_bytes.data, b->schema_bytes.size, err));
    return needle__object_end(writer, b->schema_count, err);
}

needle_status needle__builder_write(needle__builder *b, needle__object_writer *writer,
                                    const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(write_keys(b, writer, control, err));
    for (uint32_t table = NEEDLE__TABLE_HIDDEN; table < b->table_count; table++)
        NEEDLE__TRY(write_table(b, table, NULL, writer, control, err));
    return b->files_added > 0 ? write_dictionary(b, writer, err) : NEEDLE_OK;
}
