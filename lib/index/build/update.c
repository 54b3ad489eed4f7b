#include "index/build/update.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "index/build/key_checks.h"
#include "index/build/publish_race.h"
#include "sort/nearly_sorted.h"
#include "store/uri.h"

#define LOCK_NAME ".lock"
#define NAME_MARKS "-_.=:+@"

enum {
    DEFAULT_MEMORY = 1 << 30,
    MEMORY_A_THREAD = 24 << 20,
    MOST_THREADS = 1024,
    LONGEST_NAME = 128,
    FIRST_CHECKPOINT_SECONDS = 5
};

static needle_status check_fragment_name(const char *name, needle_error *err)
{
    size_t size = strspn(name, NAME_MARKS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (size > 0 && size <= LONGEST_NAME && !name[size] && name[0] != '.')
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EINVAL,
                        "the fragment name \"%s\" must be 1 to %d letters, digits and any of " NAME_MARKS
                        ", and not start with a dot",
                        name, LONGEST_NAME);
}

static needle_status read_options(needle__update *u, const char *root, const needle_job_options *opts,
                                  needle_error *err)
{
    needle_job_options options;
    NEEDLE__TRY(NEEDLE__OPTIONS(&options, opts, err));
    NEEDLE__TRY(needle__control_init(&u->job.control, options.hooks, 0, err));
    if (options.fragment) {
        NEEDLE__TRY(check_fragment_name(options.fragment, err));
        u->fragment_name = needle__arena_text(&u->arena, options.fragment);
        if (!u->fragment_name)
            return needle__no_memory(err);
    }
    NEEDLE__TRY(needle__index_root_open(root, options.store, NULL, &u->index_root, err));
    if (strncmp(u->index_root->root, "http", strlen("http")) == 0)
        return needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "%s: an index cannot be written over HTTP; use a folder, s3://, gs:// or abfss://",
            needle__uri_show(u->index_root->root).text);
    u->job.store = u->index_root->store;
    u->job.spill = needle__uri_is_local(u->index_root->root) ? u->index_root->root : NULL;
    u->job.memory_bytes =
        options.memory_bytes ? NEEDLE__MIN(options.memory_bytes, 1ULL << 50) : DEFAULT_MEMORY;
    u->job.threads_given = options.threads > 0;
    size_t wanted = options.threads ? NEEDLE__MIN(options.threads, MOST_THREADS) : needle__core_count();
    u->job.threads = NEEDLE__MAX(NEEDLE__MIN(wanted, u->job.memory_bytes / MEMORY_A_THREAD), 1);
    return NEEDLE_OK;
}

static needle_status make_root(needle__update *u, needle_error *err)
{
    char *path = u->index_root->root;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777); /* a failure shows below */
        *slash = '/';
    }
    u->made_root = mkdir(path, 0777) == 0;
    if (u->made_root || errno == EEXIST)
        return NEEDLE_OK;
    return needle__fail_errno(err, errno, "cannot make the index folder %s", path);
}

/* The lock only spares a loser its work: publishing is conditional here too. */
static needle_status take_lock(needle__update *u, bool create, needle_error *err)
{
    if (!needle__uri_is_local(u->index_root->root) || (!create && access(u->index_root->registry, F_OK) != 0))
        return NEEDLE_OK;
    NEEDLE__TRY(make_root(u, err));
    char *path = needle__format("%s/" LOCK_NAME, u->index_root->root);
    if (!path)
        return needle__no_memory(err);
    u->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (u->lock < 0 && errno == EACCES && access(path, F_OK) == 0) /* another user made it */
        u->lock = open(path, O_RDONLY | O_CLOEXEC);
    int cause = u->lock < 0 || flock(u->lock, LOCK_EX | LOCK_NB) != 0 ? errno : 0;
    free(path);
    if (cause == EWOULDBLOCK) {
        u->made_root = false;
        return needle__fail(err, NEEDLE_ECONFLICT,
                            "another writer holds the index at %s; try again when it is done",
                            u->index_root->root);
    }
    return cause ? needle__fail_errno(err, cause, "cannot lock the index at %s", u->index_root->root)
                 : NEEDLE_OK;
}

/* A table's settings are compared once its schema is known, so they are copied. */
static needle_status read_spec(needle__update *u, needle_index_spec spec, needle_error *err)
{
    u->epoch_unit_given = spec.epoch_unit != NULL;
    if (!u->base)
        return needle__settings_parse(&u->arena, &spec, &u->next.settings, err);
    if (!u->next.table_id)
        NEEDLE__TRY(needle__settings_compare(&u->next.settings, &spec, NULL, err));
    NEEDLE__TRY(needle__settings_amend(&u->arena, &u->next.settings, &spec, &u->amended, &u->rescan, err));
    if (!u->next.table_id)
        return needle__update_add_dimensions(u, &spec, NULL, err);
    size_t keys_given = spec.key_column_count;
    if (keys_given == 0) {
        spec.key_columns = u->next.settings.spec.key_columns;
        spec.key_column_count = u->next.settings.spec.key_column_count;
    }
    needle__settings copy;
    NEEDLE__TRY(needle__settings_parse(&u->arena, &spec, &copy, err));
    u->given = copy.spec;
    u->given.key_column_count = keys_given;
    return NEEDLE_OK;
}

static needle_status start(needle__update *u, const char *root, const needle_index_spec *spec,
                           const needle_job_options *opts, unsigned flags, needle_error *err)
{
    needle_index_spec given;
    NEEDLE__TRY(NEEDLE__OPTIONS(&given, spec, err));
    NEEDLE__TRY(read_options(u, root, opts, err));
    if (!(flags & NEEDLE__UPDATE_UNLOCKED))
        NEEDLE__TRY(take_lock(u, given.key_column_count > 0, err));

    needle_error why;
    needle_status st = needle__snapshot_load(u->index_root, NULL, &u->base, &u->job.control, &why);
    if (st != NEEDLE_OK && (st != NEEDLE_ENOTFOUND || flags & NEEDLE__UPDATE_EXISTING)) {
        if (err)
            *err = why;
        return st;
    }
    u->rules.settings = &u->next.settings;
    u->rules.judges_times = true;
    if (u->base) {
        u->next = u->base->registry;
        u->rules.table = u->next.table_id ? u->base->table.schema : NULL;
        u->rules.folders = u->base->table.schema;
        NEEDLE__TRY(needle__object_read(&u->base->state.object, NEEDLE__SECTION_MEMO, 0, &u->memo,
                                        &u->job.control, err));
    }
    u->next.generation++;
    if (!u->base ||
        !u->base->relocation) /* otherwise the stored URIs go with the stored root, until a build */
        u->next.root = u->index_root->root;
    if (!spec)
        return NEEDLE_OK;
    if (!u->base && given.key_column_count == 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "there is no index at %s yet, and a new one needs a key column",
                            u->index_root->root);
    return read_spec(u, given, err);
}

needle_status needle__update_start(const char *root, const needle_index_spec *spec,
                                   const needle_job_options *opts, unsigned flags, needle__update **out,
                                   needle_error *err)
{
    *out = NULL;
    needle__update *u = needle__calloc(1, sizeof *u);
    if (!u)
        return needle__no_memory(err);
    u->lock = -1;
    pthread_mutex_init(&u->indexers_lock, NULL);
    u->started_ns = needle__monotonic_ns();
    u->checkpoint_ns = FIRST_CHECKPOINT_SECONDS * 1000000000ULL;
    needle_status st = start(u, root, spec, opts, flags, err);
    if (st == NEEDLE_OK)
        *out = u;
    else
        needle__update_close(u);
    return st;
}

needle_status needle__update_open(const char *root, const needle_index_spec *spec,
                                  const needle_job_options *opts, needle__update **out, needle_error *err)
{
    static const needle_index_spec none = {.struct_size = sizeof none};
    return needle__update_start(root, spec ? spec : &none, opts, 0, out, err);
}

/* Files that release 0.1.0 read otherwise may not suit its index. A local object that is missing counts as
 * damage, and a remote one as not found. */
needle_status needle__update_outcome(const needle__update *u, needle_status status, needle_error *err)
{
    if (u && u->rescan && status == NEEDLE_EINVAL && u->base->registry.settings.exact && err) {
        needle_error cause = *err;
        return needle__fail(err, status,
                            "%s. The index answers as before; if its settings do not suit the files, build a "
                            "new one",
                            cause.message);
    }
    if (!u || (status != NEEDLE_ENOTFOUND && status != NEEDLE_ECORRUPT) || u->published ||
        needle__update_check_registry(u, NULL) != NEEDLE_ECONFLICT)
        return status;
    return needle__update_lost(u, err);
}

/* A first build that failed leaves nothing, unless it kept a checkpoint. */
static void remove_empty_root(const needle__update *u)
{
    if (rmdir(u->index_root->objects) != 0 && errno != ENOENT)
        return;
    int folder = open(u->index_root->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    unlinkat(folder, LOCK_NAME, 0);
    close(folder);
    rmdir(u->index_root->root);
}

void needle__update_close(needle__update *u)
{
    if (!u)
        return;
    needle__builder_close(u->builder);
    needle__fragment_close(u->added);
    for (size_t i = 0; i < NEEDLE__COUNT(u->unpublished); i++) {
        if (u->unpublished[i].id)
            needle__index_root_discard(u->index_root, &u->unpublished[i]);
    }
    for (size_t i = 0; u->owns_included && i < u->included_count; i++)
        needle__index_root_discard(u->index_root, &u->included[i]);
    if (u->made_root)
        remove_empty_root(u);
    if (u->lock >= 0) {
        flock(u->lock, LOCK_UN); /* a forked child may share the descriptor */
        close(u->lock);
    }
    for (size_t i = 0; i < u->borrowed.size / sizeof(void *); i++)
        free(((void **)(void *)u->borrowed.data)[i]);
    needle__buf_release(&u->borrowed);
    needle__snapshot_release(u->published);
    needle__snapshot_release(u->base);
    needle__index_root_release(u->index_root);
    needle__arena_release(&u->arena);
    pthread_mutex_destroy(&u->indexers_lock);
    free(u);
}

needle_store *needle__update_store(const needle__update *update)
{
    return update->job.store;
}

const needle__control *needle__update_control(const needle__update *update)
{
    return &update->job.control;
}

const char *needle__update_table_id(const needle__update *update)
{
    return update->next.table_id;
}

needle_status needle__update_draft(needle__update *u, const needle__state *state, needle_error *err)
{
    const needle__control *control = &u->job.control;
    size_t count = u->base ? u->base->registry.fragment_count : 0;
    u->members = needle__arena_alloc(&u->arena, count + 1, sizeof *u->members);
    if (!u->members)
        return needle__no_memory(err);
    if (!state)
        return needle__random(u->rules.forgotten.salt, sizeof u->rules.forgotten.salt, err);

    needle__object_wave wave = {0};
    needle__object_wave_want(&wave, &state->object, 0, state->object.data_size);
    for (size_t i = 0; i < count; i++)
        needle__fragment_want_files(u->base->fragments[i], &wave);
    NEEDLE__TRY(needle__object_wave_run(&wave, control, err));
    NEEDLE__TRY(needle__state_forgotten(state, &u->rules.forgotten, control, err));
    NEEDLE__TRY(needle__object_read(&state->object, NEEDLE__SECTION_DATA, 0, &u->data, control, err));
    NEEDLE__TRY(needle__object_read(&state->object, NEEDLE__SECTION_MEMO, 0, &u->memo, control, err));
    for (; u->member_count < count; u->member_count++) {
        needle__fragment *fragment = u->base->fragments[u->member_count];
        needle__mark *marks = needle__arena_alloc(&u->arena, fragment->file_count, sizeof *marks);
        if (!marks)
            return needle__no_memory(err);
        for (uint64_t file = 0; file < fragment->file_count; file++)
            NEEDLE__TRY(
                needle__state_mark(state, fragment->objects->id, file, &marks[file], NULL, control, err));
        u->members[u->member_count] =
            (needle__draft_fragment){u->base->registry.fragments[u->member_count], fragment, marks,
                                     &u->base->included[u->member_count]};
    }
    return NEEDLE_OK;
}

needle_status needle__update_create(const needle__update *u, needle__ref_kind kind, needle__ref *ref,
                                    needle__object_writer *writer, const needle__control *control,
                                    needle_error *err)
{
    *writer = (needle__object_writer){0};
    *ref = (needle__ref){.kind = kind, .generation = u->next.generation};
    NEEDLE__TRY(needle__random(&ref->id, sizeof ref->id, err));
    ref->id |= ref->id == 0;
    char *uri = needle__index_root_uri(u->index_root, ref);
    if (!uri)
        return needle__no_memory(err);
    needle_status st = needle__object_create(writer, u->job.store, uri, u->job.spill, control, err);
    free(uri);
    return st;
}

static int compare_files(const void *left, const void *right)
{
    const needle__live_file *a = left, *b = right;
    return strcmp(a->entry.uri, b->entry.uri);
}

needle_status needle__update_files(needle__update *u, needle__live_file **out, size_t *count,
                                   needle_error *err)
{
    size_t most = *count = 0;
    for (size_t i = 0; i < u->member_count; i++)
        most += u->members[i].fragment->file_count;
    needle__live_file *files = *out = needle__calloc(most, sizeof *files);
    if (!files)
        return needle__no_memory(err);
    for (needle__draft_fragment *member = u->members; member < u->members + u->member_count; member++) {
        for (uint64_t number = 0; number < member->fragment->file_count; number++) {
            if (member->marks[number].dropped)
                continue;
            needle__live_file *file = &files[(*count)++];
            *file = (needle__live_file){.member = member, .number = number};
            NEEDLE__TRY(needle__fragment_file(member->fragment, number, &file->entry, &u->job.control, err));
        }
    }
    needle__sort_nearly_sorted(files, *count, sizeof *files, compare_files);
    return NEEDLE_OK;
}
