#include "index/read/snapshot.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "column/text.h"
#include "index/format/mirror.h"
#include "index/read/find_relocation.h"
#include "index/read/key_sources.h"
#include "index/read/purge.h"
#include "index/read/snapshot_internal.h"

enum { LARGEST_REGISTRY = 256 << 20, LOAD_ATTEMPTS = 5, DEFAULT_CACHE_BYTES = 64 << 20 };

struct needle_index {
    atomic_size_t references; /* the caller's, and one for each lookup that may run again */
    pthread_mutex_t refreshing;
    pthread_mutex_t lock; /* guards `current` */
    needle__snapshot *current;
    bool preload;
    bool pinned;
};

static needle_status open_objects(needle__snapshot *s, const needle__control *control, needle_error *err)
{
    const needle__registry *registry = &s->registry;
    s->fragments = needle__arena_alloc(&s->arena, registry->fragment_count, sizeof(needle__fragment *));
    s->included = needle__arena_alloc(&s->arena, registry->fragment_count, sizeof *s->included);
    if (!s->fragments || !s->included)
        return needle__no_memory(err);
    needle__object_wave wave = {0};
    needle_status st = needle__index_root_map(s->index_root, &registry->state, &s->state.object, &wave, err);
    for (size_t i = 0; st == NEEDLE_OK && i < registry->fragment_count; i++)
        st = needle__index_root_map_fragment(s->index_root, &registry->fragments[i], &registry->settings,
                                             &s->fragments[i], &wave, err);
    for (size_t i = 0; st == NEEDLE_OK && i < registry->fragment_count; i++)
        st = needle__included_map(&s->included[i], s->index_root, registry->fragments[i].included,
                                  registry->fragments[i].included_count, &wave, err);
    NEEDLE__TRY(needle__object_wave_finish(&wave, st, control, err));

    NEEDLE__TRY(needle__state_load(&s->state, control, err));
    for (size_t i = 0; i < registry->fragment_count; i++) {
        NEEDLE__TRY(needle__fragment_load(s->fragments[i], control, err));
        NEEDLE__TRY(needle__included_load(&s->included[i], control, err));
    }
    return needle__find_relocation(s, control, err);
}

/* Takes the buffer over. */
static needle_status keep_text(needle__arena *arena, needle__buf *text, const char **out, needle_error *err)
{
    *out = text->failed ? NULL : needle__arena_copy(arena, text->data, text->size);
    needle__buf_release(text);
    return *out ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status describe_as_of(needle__snapshot *s, needle_error *err)
{
    needle__buf json = {0};
    needle__buf_printf(&json, "{\"generation\":%" PRIu64 ",\"indexed_at\":\"", s->registry.generation);
    needle__text_instant((int64_t)s->registry.indexed_at, &json);
    const char *members = s->registry.as_of ? strchr(s->registry.as_of, '"') : NULL;
    needle__buf_printf(&json, "\"%s%s", members ? "," : "}", members ? members : "");
    return keep_text(&s->arena, &json, &s->table.as_of, err);
}

static needle_status find_included_columns(needle__snapshot *s, needle_error *err)
{
    if (!needle__settings_include(&s->registry.settings))
        return NEEDLE_OK;
    const needle__field *schema = s->table.schema;
    bool *is_included = needle__arena_alloc(&s->arena, schema->child_count, sizeof *is_included);
    if (!is_included)
        return needle__no_memory(err);
    for (size_t i = 0; i < schema->child_count; i++)
        is_included[i] = needle__inclusion_has(needle__snapshot_inclusion(s), &schema->children[i]);
    s->is_included = is_included;
    return NEEDLE_OK;
}

static needle_status read_table(needle__snapshot *s, const needle__control *control, needle_error *err)
{
    const needle__settings *settings = &s->registry.settings;
    needle__field *schema = needle__arena_alloc(&s->arena, 1, sizeof *schema);
    s->paths = needle__arena_alloc(&s->arena, settings->column_count, sizeof *s->paths);
    if (!schema || !s->paths)
        return needle__no_memory(err);
    needle__bytes stored;
    NEEDLE__TRY(needle__object_read(&s->state.object, NEEDLE__SECTION_TABLE, 0, &stored, control, err));
    needle_status st = needle__field_decode(&s->arena, &stored, schema, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "%s", s->state.object.uri);

    bool by_id = s->registry.table_id != NULL;
    for (size_t i = 0; i < settings->column_count; i++) {
        if (needle__settings_locate(&settings->columns[i], schema, by_id, &s->paths[i], NULL) != NEEDLE_OK ||
            (!s->paths[i].field && !settings->columns[i].implied))
            return needle__object_damaged(&s->state.object, "its schema lacks an indexed column", err);
    }
    const needle__path *time = &s->paths[needle__settings_time(settings)];
    s->table = (needle__table){.schema = schema,
                               .match = by_id ? NEEDLE__BY_ID : NEEDLE__BY_NAME,
                               .keys = s->paths,
                               .key_count = settings->spec.key_column_count,
                               .time = time->field && needle__time_unit_ns(time->field) ? time : NULL};
    if (s->table.time)
        s->table.time_unit_ns = needle__settings_time_unit_ns(settings, time->field);
    bool is_iceberg = by_id && s->registry.as_of && strstr(s->registry.as_of, "\"table_uuid\":");
    if (is_iceberg && !needle__store_is_derived(s->index_root->store))
        s->table.access_advice =
            "lookups do not ask an Iceberg catalog for credentials: set the store's endpoint "
            "and keys, declare the table to needled, or open the index with IcebergStore or "
            "needle_iceberg_lease_open()";
    NEEDLE__TRY(needle__snapshot_describe_keys(s, err));
    NEEDLE__TRY(find_included_columns(s, err));
    return describe_as_of(s, err);
}

/* With `current`, gives NULL if the registry is the same, and its objects are still sound. */
static needle_status open_snapshot(needle__index_root *index_root, needle__bytes registry,
                                   const needle__snapshot *current, needle__snapshot **out,
                                   const needle__control *control, needle_error *err)
{
    *out = NULL;
    needle__snapshot *s = needle__calloc(1, sizeof *s);
    if (!s)
        return needle__no_memory(err);
    atomic_init(&s->references, 1);
    pthread_mutex_init(&s->lock, NULL);
    s->index_root = needle__index_root_retain(index_root);
    s->registry_size = registry.left;
    needle_status st = needle__registry_read(&s->arena, index_root->registry, registry, &s->registry, err);
    bool wanted = !current || current->registry.state.id != s->registry.state.id ||
                  needle__snapshot_confirm(current, NEEDLE_OK, NULL) != NEEDLE_OK;
    if (st == NEEDLE_OK && wanted)
        st = open_objects(s, control, err);
    if (st == NEEDLE_OK && wanted)
        st = read_table(s, control, err);
    if (st == NEEDLE_OK && wanted)
        *out = s;
    else
        needle__snapshot_release(s);
    return st;
}

needle_status needle__snapshot_open(needle__index_root *index_root, needle__bytes registry,
                                    needle__snapshot **out, const needle__control *control, needle_error *err)
{
    return open_snapshot(index_root, registry, NULL, out, control, err);
}

static bool still_needed(const void *registry, const char *name)
{
    needle__ref ref;
    return !needle__ref_parse(name, &ref) || needle__registry_names(registry, ref.id);
}

/* Two publications between reading a registry and opening its objects may remove them, so a failure stands
 * only if the registry is still the same. */
needle_status needle__snapshot_load(needle__index_root *index_root, const needle__snapshot *current,
                                    needle__snapshot **out, const needle__control *control, needle_error *err)
{
    *out = NULL;
    needle__buf text = {0};
    needle__identity identity;
    needle_status st = NEEDLE_OK;
    uint64_t tried = 0;
    for (int attempt = 0; attempt < LOAD_ATTEMPTS; attempt++) {
        text.size = 0;
        needle_status got = needle__store_get(index_root->store, index_root->registry, LARGEST_REGISTRY,
                                              &text, &identity, control, err);
        if (got != NEEDLE_OK) {
            st = got == NEEDLE_ENOTFOUND
                     ? needle__error_prefix(err, got, "there is no index at %s", index_root->root)
                     : got;
            break;
        }
        uint64_t digest = needle__hash(text.data, text.size, 0);
        if (attempt > 0 && digest == tried)
            break;
        tried = digest;
        st = open_snapshot(index_root, needle__buf_bytes(&text), current, out, control, err);
        if (st != NEEDLE_ECORRUPT && st != NEEDLE_ENOTFOUND)
            break;
        st = NEEDLE_ECORRUPT; /* only a missing registry means that there is no index */
        if (err)
            err->status = st;
    }
    needle__buf_release(&text);
    if (*out) {
        (*out)->identity = identity;
        needle__mirror_prune(index_root->mirror, still_needed, &(*out)->registry);
    }
    return st;
}

/* Visits the objects that every lookup reads. */
static needle_status each_probed_object(const needle__snapshot *snapshot, needle__object_fn visit,
                                        void *context, needle_error *err)
{
    NEEDLE__TRY(visit(context, &snapshot->state.object, err));
    for (size_t i = 0; i < snapshot->registry.fragment_count; i++) {
        for (size_t j = 0; j < snapshot->fragments[i]->object_count; j++)
            NEEDLE__TRY(visit(context, &snapshot->fragments[i]->objects[j], err));
    }
    return NEEDLE_OK;
}

needle_status needle__snapshot_each_object(const needle__snapshot *snapshot, needle__object_fn visit,
                                           void *context, needle_error *err)
{
    NEEDLE__TRY(each_probed_object(snapshot, visit, context, err));
    for (size_t i = 0; i < snapshot->registry.fragment_count; i++) {
        for (size_t j = 0; j < snapshot->included[i].object_count; j++)
            NEEDLE__TRY(visit(context, &snapshot->included[i].objects[j], err));
    }
    return NEEDLE_OK;
}

static needle_status confirm_object(void *context, const needle__object *object, needle_error *err)
{
    (void)context;
    return needle__object_confirm(object, NEEDLE_OK, err);
}

needle_status needle__snapshot_confirm(const needle__snapshot *snapshot, needle_status so_far,
                                       needle_error *err)
{
    NEEDLE__TRY(needle__snapshot_each_object(snapshot, confirm_object, NULL, err));
    return so_far;
}

static needle_status prepare_object(void *context, const needle__object *object, needle_error *err)
{
    (void)context, (void)err;
    needle__object_prepare(object);
    return NEEDLE_OK;
}

needle__snapshot *needle__snapshot_acquire(needle_index *index)
{
    pthread_mutex_lock(&index->lock);
    needle__snapshot *snapshot = index->current;
    atomic_fetch_add(&snapshot->references, 1);
    pthread_mutex_unlock(&index->lock);
    (void)each_probed_object(snapshot, prepare_object, NULL, NULL);
    return snapshot;
}

needle__snapshot *needle__snapshot_retain(needle__snapshot *snapshot)
{
    atomic_fetch_add(&snapshot->references, 1);
    return snapshot;
}

void needle__snapshot_release(needle__snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) > 1)
        return;
    for (size_t i = 0; snapshot->fragments && i < snapshot->registry.fragment_count; i++)
        needle__fragment_close(snapshot->fragments[i]);
    for (size_t i = 0; snapshot->included && i < snapshot->registry.fragment_count; i++)
        needle__included_close(&snapshot->included[i]);
    needle__object_close(&snapshot->state.object);
    needle__arena_release(&snapshot->arena);
    needle__index_root_release(snapshot->index_root);
    pthread_mutex_destroy(&snapshot->lock);
    free(snapshot);
}

const needle__table *needle__snapshot_table(const needle__snapshot *snapshot)
{
    return &snapshot->table;
}

needle_store *needle__snapshot_store(const needle__snapshot *snapshot)
{
    return snapshot->index_root->store;
}

needle__cache *needle__snapshot_cache(const needle__snapshot *snapshot)
{
    return snapshot->index_root->cache;
}

needle__cache_owner needle__snapshot_cache_owner(const needle__snapshot *snapshot)
{
    needle__index_root *index_root = snapshot->index_root;
    return (needle__cache_owner){index_root->root, snapshot->generation, &index_root->purged};
}

/* Included rows are left out. Lookups read them as they read the lake, with the checksums of their maps. */
static needle_status preload_object(void *context, const needle__object *object, needle_error *err)
{
    (void)context;
    needle__bytes all;
    needle__section rows = needle__object_section(object, NEEDLE__SECTION_INCLUDED_ROWS, 0);
    uint64_t start = rows.offset + rows.size;
    return needle__object_bytes(object, start, object->data_size - start, &all, NULL, err);
}

/* Leaves *out NULL if nothing is new. */
static needle_status load_next(const needle_index *index, needle__index_root *index_root,
                               needle__snapshot **out, const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(needle__snapshot_load(index_root, index->current, out, control, err));
    needle_status st =
        *out && index->preload ? needle__snapshot_each_object(*out, preload_object, NULL, err) : NEEDLE_OK;
    if (st != NEEDLE_OK) {
        needle__snapshot_release(*out);
        *out = NULL;
    }
    if (*out)
        needle__purge_for(index->current, *out);
    return st;
}

needle_status needle_index_open(const char *root, const needle_index_options *opts, needle_index **out,
                                needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    needle_index_options options;
    NEEDLE__TRY(NEEDLE__OPTIONS(&options, opts, err));
    NEEDLE__TRY(needle__flags_check(options.flags,
                                    NEEDLE_INDEX_NO_CACHE | NEEDLE_INDEX_FULL | NEEDLE_INDEX_PINNED, err));
    needle_index *index = needle__calloc(1, sizeof *index);
    if (!index)
        return needle__no_memory(err);
    pthread_mutex_init(&index->refreshing, NULL);
    pthread_mutex_init(&index->lock, NULL);
    atomic_init(&index->references, 1);
    index->pinned = options.flags & NEEDLE_INDEX_PINNED;
    index->preload = options.flags & NEEDLE_INDEX_FULL;

    needle__index_root *index_root;
    needle__snapshot *first = NULL;
    needle_status st = needle__index_root_open(root, options.store, options.mirror_dir, &index_root, err);
    if (st == NEEDLE_OK && !(options.flags & NEEDLE_INDEX_NO_CACHE))
        st = needle__cache_open(options.cache_bytes ? options.cache_bytes : DEFAULT_CACHE_BYTES,
                                &index_root->cache, err);
    if (st == NEEDLE_OK)
        st = load_next(index, index_root, &first, NULL, err);
    needle__index_root_release(index_root);
    index->current = first;
    if (st == NEEDLE_OK)
        *out = index;
    else
        needle_index_close(index);
    return st;
}

needle_index *needle__index_retain(needle_index *index)
{
    atomic_fetch_add(&index->references, 1);
    return index;
}

bool needle__index_is_pinned(const needle_index *index)
{
    return index->pinned;
}

void needle_index_close(needle_index *index)
{
    if (!index || atomic_fetch_sub(&index->references, 1) > 1)
        return;
    needle__snapshot_release(index->current);
    pthread_mutex_destroy(&index->refreshing);
    pthread_mutex_destroy(&index->lock);
    free(index);
}

/* Call this with `refreshing` locked. It unlocks that. */
static needle_status refresh(needle_index *index, int *changed, const needle__control *control,
                             needle_error *err)
{
    needle__snapshot *next, *old = NULL;
    needle_status st = load_next(index, index->current->index_root, &next, control, err);
    if (next) {
        pthread_mutex_lock(&index->lock);
        old = index->current;
        index->current = next;
        pthread_mutex_unlock(&index->lock);
    }
    pthread_mutex_unlock(&index->refreshing);
    needle__snapshot_release(old);
    if (changed)
        *changed = next != NULL;
    return st;
}

needle_status needle_index_refresh(needle_index *index, int *changed, needle_error *err)
{
    NEEDLE__REQUIRE(index, err);
    pthread_mutex_lock(&index->refreshing);
    return refresh(index, changed, NULL, err);
}

bool needle__index_try_refresh(needle_index *index, const needle__control *control, needle_error *outcome)
{
    if (pthread_mutex_trylock(&index->refreshing) != 0)
        return false;
    outcome->status = refresh(index, NULL, control, outcome);
    return true;
}

needle__covering_source needle__snapshot_covering_source(const needle__snapshot *snapshot)
{
    return (needle__covering_source){&snapshot->registry.settings, snapshot->paths};
}
