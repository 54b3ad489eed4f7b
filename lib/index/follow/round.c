#include "index/follow/round.h"

#include <unistd.h>

#include "index/build/build.h"
#include "index/build/data_listing.h"
#include "store/uri.h"

enum { MOST_SUSPECTS = 16 };

/* A plain file that an update failed for. The next attempt of the round skips it. */
typedef struct {
    char *uri;
    needle_error why;
} suspect;

typedef struct {
    needle__following *following;
    needle_job_options job;
    bool unsettled;
    needle__buf new_uris; /* a `const char *` for each file of the attempt's listing that the index lacks */
    suspect suspects[MOST_SUSPECTS];
    size_t suspect_count;
} round_state;

static needle_status keep_source(needle__following *f, needle__bytes stored, needle_error *err)
{
    needle__buf_release(&f->stored);
    needle__buf_append(&f->stored, stored.next, stored.left);
    return needle__buf_status(&f->stored, err);
}

static const needle_error *find_suspect(void *context, const char *uri)
{
    const round_state *r = context;
    for (size_t i = 0; i < r->suspect_count; i++) {
        if (strcmp(r->suspects[i].uri, uri) == 0)
            return &r->suspects[i].why;
    }
    return NULL;
}

/* A young file stays if the index has any version of it, whose rows would otherwise vanish. A suspect stays,
 * to be reported as skipped, but its folders must not decide the type of any column. */
static needle_status sift(round_state *r, const needle__live_file *known, size_t known_count,
                          needle__source *listing, bool partly, needle_error *err)
{
    const needle__following *f = r->following;
    size_t kept = 0;
    for (size_t i = 0; i < listing->file_count; i++) {
        needle__source_file file = listing->files[i];
        bool indexed, is_new = !needle__update_find_file(known, known_count, file.uri);
        NEEDLE__TRY(needle__update_holds(known, known_count, &file, &indexed, err));
        if (needle__merges_holds(&f->merges, &file) ||
            (is_new && partly && needle__settling_is_young(&f->settling, &file)))
            continue;
        if (!indexed)
            needle__buf_append(&r->new_uris, (const void *)&file.uri, sizeof file.uri);
        if (find_suspect(r, file.uri))
            file.value_count = 0;
        listing->files[kept++] = file;
    }
    listing->file_count = kept;
    return needle__buf_status(&r->new_uris, err);
}

static needle_status put_off(round_state *r, needle_error *err)
{
    r->unsettled = true;
    return needle__fail(err, NEEDLE_EUNAVAILABLE, "the files have not settled");
}

/* The update lists the files itself, after it has read the index, so an older listing never replaces a newer.
 */
static needle_status admit_listing(void *context, needle__update *u, needle__bytes data,
                                   needle__source *listing, needle_error *err)
{
    round_state *r = context;
    needle__following *f = r->following;
    f->is_table = false;
    NEEDLE__TRY(keep_source(f, data, err));
    NEEDLE__TRY(needle__settling_observe(&f->settling, listing, err));
    needle__settledness settledness = needle__settling_judge(&f->settling);
    if (settledness == NEEDLE__UNSETTLED)
        return put_off(r, err);
    needle__live_file *known;
    size_t count;
    needle_status st = needle__update_base_files(u, &known, &count, err);
    if (st == NEEDLE_OK)
        st = needle__merges_observe(&f->merges, u, listing, known, count, err);
    if (st == NEEDLE_OK && f->merges.torn)
        st = put_off(r, err);
    if (st == NEEDLE_OK)
        st = sift(r, known, count, listing, settledness == NEEDLE__PARTLY_SETTLED, err);
    free(known);
    return st;
}

/* Some faults, such as a column's type that clashes with other files', do not show in the scan of one file.
 * The new file that such a failure names last is the suspect. */
static void note_suspect(round_state *r, const needle_error *why)
{
    const char *uri = NULL, *last = NULL;
    for (size_t i = 0; i < r->new_uris.size / sizeof(char *); i++) {
        const char *candidate = ((const char *const *)(const void *)r->new_uris.data)[i];
        const char *place = strstr(why->message, needle__uri_show(candidate).text);
        if (place && (!last || place >= last) && !find_suspect(r, candidate)) {
            uri = candidate;
            last = place;
        }
    }
    char *copy = uri && r->suspect_count < MOST_SUSPECTS ? needle__strdup(uri) : NULL;
    if (copy)
        r->suspects[r->suspect_count++] = (suspect){copy, *why};
}

static needle_status remember(needle__following *f, const needle__update *u, needle__source *source,
                              needle_error *err)
{
    f->has_index = true;
    f->is_table = source->table_id != NULL;
    f->files_skipped = u->files_skipped;
    NEEDLE__TRY(keep_source(f, u->data, err));
    needle__bookmark_release(&f->bookmark);
    f->bookmark = source->bookmark;
    source->bookmark = (needle__bookmark){0};
    if (!f->is_table)
        needle__settling_published(&f->settling);
    f->unproven = false;
    return NEEDLE_OK;
}

static needle_status attempt(round_state *r, needle__round_outcome *outcome, char **report, needle_error *err)
{
    needle__following *f = r->following;
    const needle_follow_options *o = &f->options;
    needle__build_input input = {o->table ? &f->given : NULL, o->data, o->data_count};
    needle__listing_rules rules = {r, admit_listing, find_suspect};
    needle__update *u;
    needle__source *source;
    needle__diff diff;
    NEEDLE__TRY(needle__update_open(f->index_root->root, o->spec, &r->job, &u, err));
    u->alone = true;
    u->following = &rules;
    f->has_index = u->base != NULL;
    needle_status st = needle__update_from_input(u, &input, &source, &diff, err);
    /* A folder may get its first file, or become a table, later. */
    r->unsettled |= st == NEEDLE_ENOTFOUND && !u->base && source && !source->table_id && !source->file_count;
    if (st == NEEDLE_OK)
        st = needle__update_carry_out(u, source, &diff, report, err);
    if (st != NEEDLE_OK && !needle__round_is_transient(st))
        note_suspect(r, err);
    needle__buf_release(&r->new_uris);
    if (st == NEEDLE_OK) {
        *outcome = u->published ? NEEDLE__ROUND_PUBLISHED : NEEDLE__ROUND_CONFIRMED;
        st = remember(f, u, source, err);
    }
    st = needle__update_outcome(u, st, err);
    needle__update_close(u);
    if (source)
        source->close(source);
    return st;
}

static needle_status update(needle__following *f, const needle_hooks *hooks, needle__round_outcome *outcome,
                            char **report, needle_error *err)
{
    round_state r = {.following = f,
                     .job = {.struct_size = sizeof r.job,
                             .store = f->index_root->store,
                             .hooks = hooks,
                             .memory_bytes = f->options.memory_bytes,
                             .threads = f->options.threads}};
    needle_status st;
    size_t known;
    f->unproven = true;
    do {
        known = r.suspect_count;
        st = attempt(&r, outcome, report, err);
    } while (st != NEEDLE_OK && r.suspect_count > known);
    if (st != NEEDLE_OK && r.suspect_count > 0 && !needle__round_is_transient(st)) {
        *err = r.suspects[0].why; /* the fault did not lie in a few files */
        st = err->status;
    }
    for (size_t i = 0; i < r.suspect_count; i++)
        free(r.suspects[i].uri);
    if (!r.unsettled)
        return st;
    *outcome = NEEDLE__ROUND_UNSETTLED;
    return NEEDLE_OK;
}

/* After a failure the table is opened anew, which signs in to its catalog again. */
static needle_status look_at_table(needle__following *f, const needle__control *control, bool *due,
                                   needle_error *err)
{
    needle_status st = needle__table_poll(&f->bookmark, f->index_root->store, control, due, err);
    f->unproven = st != NEEDLE_OK;
    return st;
}

static needle_status look_at_files(needle__following *f, const needle__control *control, bool *due,
                                   needle__round_outcome *outcome, needle_error *err)
{
    needle__source *listing;
    needle_status st = needle__data_list(f->index_root, needle__buf_bytes(&f->stored),
                                         f->options.data_count == 0, control, &listing, err);
    if (st == NEEDLE_OK) {
        st = needle__settling_observe(&f->settling, listing, err);
        listing->close(listing);
    }
    if (st != NEEDLE_OK) {
        needle__settling_reset(&f->settling);
        return st;
    }
    bool settled = needle__settling_judge(&f->settling) != NEEDLE__UNSETTLED;
    *due = settled && (f->unproven || f->settling.waiting_ns > 0 || needle__merges_overdue(&f->merges));
    *outcome = settled ? NEEDLE__ROUND_IDLE : NEEDLE__ROUND_UNSETTLED;
    return NEEDLE_OK;
}

needle_status needle__round_run(needle__following *f, const needle_hooks *hooks,
                                needle__round_outcome *outcome, char **report, needle_error *err)
{
    needle__control control;
    bool due = true;
    *outcome = NEEDLE__ROUND_IDLE;
    *report = NULL;
    NEEDLE__TRY(needle__control_init(&control, hooks, 0, err));
    NEEDLE__TRY(needle__control_check(&control, err));
    if (needle__uri_is_local(f->index_root->root) && access(f->index_root->registry, F_OK) != 0)
        f->has_index = false;
    bool known = f->has_index && f->stored.size > 0;
    if (known && !f->is_table)
        NEEDLE__TRY(look_at_files(f, &control, &due, outcome, err));
    else if (known && !f->unproven)
        NEEDLE__TRY(look_at_table(f, &control, &due, err));
    return due ? update(f, hooks, outcome, report, err) : NEEDLE_OK;
}

void needle__following_release(needle__following *f)
{
    needle__settling_reset(&f->settling);
    needle__merges_release(&f->merges);
    needle__bookmark_release(&f->bookmark);
    needle__buf_release(&f->stored);
    needle__index_root_release(f->index_root);
}
