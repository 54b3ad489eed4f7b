#include "index/follow/merges.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/system.h"
#include "index/build/data_listing.h"
#include "index/follow/row_sample.h"
#include "index/follow/settle.h"
#include "parquet/scan.h"
#include "store/uri.h"

enum {
    FIRST_ROWS = 1024, /* that are sampled of a file, until some output has one of them */
    MANY_NEW_FILES = 16,
    SMALL_LAKE_FILES = 1000,
    SMALL_FILE_BYTES = 1 << 20
};

typedef struct {
    uint64_t digest;
    uint64_t rows;
} input;

typedef struct needle__merge_note {
    uint64_t digest;
    const needle__source_file *file; /* these three are of the listing that is being examined */
    uint64_t partition;
    bool indexed;
    bool counted;
    uint64_t rows;              /* 0 also if the file cannot be read */
    needle__row_sample *sample; /* NULL until it is needed */
    bool searched;              /* for the rows of smaller files */
    bool searched_again;        /* for the rows of other outputs' inputs */
    bool is_input;              /* of a file that is held back */
    uint64_t held_ns;           /* 0 unless it is held back, and then the rest is set */
    needle__buf inputs;
    uint64_t rows_gone; /* of inputs that had left before the search */
} note;

/* The listed files with the same Hive values. */
typedef struct {
    needle__merges *merges;
    needle__update *update;
    note **files;
    size_t count;
    uint64_t rows_gone; /* of its indexed files that are not listed */
    note **chosen;      /* these two have room for `count` */
    needle__row_sample **samples;
    uint64_t rows_to_sample;
    needle__row_search screen;
} partition;

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_digests(const void *a, const void *b)
{
    return compare(((const note *)a)->digest, ((const note *)b)->digest);
}

static int compare_partitions(const void *a, const void *b)
{
    return compare((*(note *const *)a)->partition, (*(note *const *)b)->partition);
}

static int compare_rows(const void *a, const void *b)
{
    return compare((*(note *const *)a)->rows, (*(note *const *)b)->rows);
}

static note *find(const needle__merges *m, uint64_t digest)
{
    return m->count ? bsearch(&(note){.digest = digest}, m->notes, m->count, sizeof(note), compare_digests)
                    : NULL;
}

static uint64_t hash_partition_value(const needle__partition_value *value)
{
    uint64_t seed = needle__hash(value->name, strlen(value->name), 0);
    return value->text.data ? needle__hash(value->text.data, value->text.size, seed) : seed;
}

/* A file that cannot be read is no part of a merge. The update's own scan reports it. */
static needle_status unless_unreadable(needle_status st, const needle_error *why, needle_error *err)
{
    if (st != NEEDLE_EUNAVAILABLE && st != NEEDLE_ETIMEOUT && st != NEEDLE_ENOMEM && st != NEEDLE_ECANCELLED)
        return NEEDLE_OK;
    return needle__fail(err, st, "%s", why->message);
}

static needle_status count_rows(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    const partition *p = context;
    const needle__job *job = &p->update->job;
    note *n = p->chosen[task];
    needle__scan *scan;
    needle_error why;
    needle_status st =
        needle__scan_open(job->store, n->file->uri, &n->file->identity, &job->control, &scan, &why);
    if (st == NEEDLE_OK) {
        n->rows = needle__scan_rows(scan);
        needle__scan_close(scan);
    }
    NEEDLE__TRY(unless_unreadable(st, &why, err));
    n->counted = true;
    return NEEDLE_OK;
}

static needle_status take_sample(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    const partition *p = context;
    note *n = p->chosen[task];
    if (n->sample && n->sample->rows_read >= NEEDLE__MIN(n->rows, p->rows_to_sample))
        return NEEDLE_OK;
    needle__row_sample sample;
    needle_error why;
    NEEDLE__TRY(unless_unreadable(
        needle__row_sample_take(&p->update->job, n->file, p->rows_to_sample, &sample, &why), &why, err));
    if (!n->sample)
        n->sample = needle__malloc(sizeof sample);
    if (!n->sample)
        return needle__no_memory(err);
    *n->sample = sample;
    return NEEDLE_OK;
}

static needle_status run_on_chosen(partition *p, size_t count, needle__task_fn task, needle_error *err)
{
    return needle__parallel(count, p->update->job.threads, task, p, err);
}

static needle_status search_once(partition *p, const note *output, size_t *count, needle_error *err)
{
    if (*count == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(run_on_chosen(p, *count, take_sample, err));
    for (size_t i = 0; i < *count; i++)
        p->samples[i] = p->chosen[i]->sample;
    needle_error why;
    needle__row_search rows;
    NEEDLE__TRY(needle__row_search_init(&rows, p->samples, *count, err));
    needle_status st = needle__row_search_mark(&rows, &p->update->job, output->file, &why);
    free(rows.rows);
    size_t kept = 0;
    for (size_t i = 0; st == NEEDLE_OK && i < *count; i++) {
        if (p->samples[i]->hit)
            p->chosen[kept++] = p->chosen[i];
    }
    *count = kept;
    return unless_unreadable(st, &why, err);
}

/* Searches `output` for the rows of the chosen files, and keeps those of them that it has rows of. These are
 * then sampled from end to end, because each output of a sorting job has only a range of their rows. */
static needle_status search(partition *p, const note *output, size_t *count, needle_error *err)
{
    p->rows_to_sample = FIRST_ROWS;
    NEEDLE__TRY(search_once(p, output, count, err));
    bool whole = true;
    for (size_t i = 0; i < *count; i++)
        whole = whole && p->chosen[i]->sample->rows_read >= p->chosen[i]->rows;
    p->rows_to_sample = UINT64_MAX;
    return whole ? NEEDLE_OK : search_once(p, output, count, err);
}

static needle_status hold(partition *p, note *output, size_t input_count, needle_error *err)
{
    needle__buf inputs = {0};
    for (size_t i = 0; i < input_count; i++)
        needle__buf_append(&inputs, &(input){p->chosen[i]->digest, p->chosen[i]->rows}, sizeof(input));
    if (inputs.failed) {
        needle__buf_release(&inputs);
        return needle__no_memory(err);
    }
    output->inputs = inputs;
    output->held_ns = needle__monotonic_ns();
    return NEEDLE_OK;
}

/* Most new files are too small to be a merge of two others, and are not read. */
static needle_status search_for_smaller(partition *p, note *output, needle_error *err)
{
    if (p->rows_gone == output->rows) /* a merge that is complete */
        return NEEDLE_OK;
    size_t count = 0;
    for (size_t i = 0; p->files[i]->rows < output->rows; i++) {
        if (p->files[i]->rows > 0 && !p->files[i]->held_ns)
            p->chosen[count++] = p->files[i];
    }
    if (count > 1 && p->rows_gone == 0 && p->chosen[0]->rows + p->chosen[1]->rows > output->rows)
        return NEEDLE_OK;
    NEEDLE__TRY(search(p, output, &count, err));
    uint64_t rows = 0, telling_rows = 0;
    bool has_a_whole_file = false;
    for (size_t i = 0; i < count; i++) {
        const needle__row_sample *sample = p->chosen[i]->sample;
        rows += p->chosen[i]->rows;
        if (sample->repeats)
            continue;
        telling_rows += p->chosen[i]->rows;
        has_a_whole_file |=
            sample->count == NEEDLE__SAMPLE_ROWS && needle__row_sample_is_all(sample, sample->hit);
    }
    bool adds_up = rows == output->rows || rows + p->rows_gone == output->rows;
    if (count == 0 || !(adds_up || has_a_whole_file || telling_rows + p->rows_gone >= output->rows))
        return NEEDLE_OK;
    return hold(p, output, count, err);
}

/* The last output of a merge may be smaller than its inputs. */
static needle_status search_for_inputs(partition *p, note *output, needle_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < p->count; i++) {
        if (p->files[i]->is_input)
            p->chosen[count++] = p->files[i];
    }
    NEEDLE__TRY(search(p, output, &count, err));
    return count > 0 ? hold(p, output, count, err) : NEEDLE_OK;
}

static void let_go(note *output)
{
    output->held_ns = 0;
    output->searched_again = true;
    needle__buf_release(&output->inputs);
}

/* Once a merge removes files, one that merely shares a row with its output must not keep the listing waiting.
 */
static void review(partition *p, note *output, uint64_t rows_held)
{
    needle__merges *m = p->merges;
    const input *inputs = (const void *)output->inputs.data;
    uint64_t rows_gone = output->rows_gone;
    bool whole_input_stays = false;
    for (size_t i = 0; i < output->inputs.size / sizeof *inputs; i++) {
        const note *listed = find(m, inputs[i].digest);
        if (listed)
            whole_input_stays |=
                listed->sample && needle__row_sample_is_all(listed->sample, listed->sample->found);
        else
            rows_gone += inputs[i].rows;
    }
    if (rows_gone > 0 && (!whole_input_stays || rows_gone >= rows_held)) {
        let_go(output);
    } else if (needle__monotonic_ns() - output->held_ns >= m->limit_ns) {
        needle__control_log(&p->update->job.control, NEEDLE_LOG_WARNING,
                            "%s repeats the rows of files that were not removed, and is indexed beside them",
                            needle__uri_show(output->file->uri).text);
        let_go(output);
    } else {
        m->torn |= rows_gone > 0 && p->rows_gone > 0;
        m->held_ns = m->held_ns ? NEEDLE__MIN(m->held_ns, output->held_ns) : output->held_ns;
    }
}

/* Returns the rows of the files that are held back. */
static uint64_t flag_inputs(partition *p)
{
    uint64_t rows_held = 0;
    for (size_t i = 0; i < p->count; i++) {
        const note *output = p->files[i];
        const input *inputs = (const void *)output->inputs.data;
        rows_held += output->held_ns ? output->rows : 0;
        for (size_t j = 0; j < output->inputs.size / sizeof *inputs; j++) {
            note *listed = find(p->merges, inputs[j].digest);
            if (listed)
                listed->is_input = true;
        }
    }
    return rows_held;
}

/* A first build must not read a large lake twice, so it trusts the old files of one. */
static bool may_be_output(const partition *p, const note *n)
{
    int64_t written_ms = n->file->identity.mtime_ns / 1000000;
    bool old = written_ms > 0 && needle__wall_ms() - written_ms > (int64_t)(p->merges->limit_ns / 1000000);
    bool cheap = p->merges->count <= SMALL_LAKE_FILES && n->file->identity.size < SMALL_FILE_BYTES;
    return !n->indexed && !n->held_ns && (p->update->base || !old || cheap);
}

static needle_status screen_file(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    const partition *p = context;
    note *n = p->chosen[task];
    bool shares_rows;
    needle_error why;
    needle_status st =
        needle__row_search_any(&p->screen, &p->update->job, n->file, n->sample, &shares_rows, &why);
    NEEDLE__TRY(unless_unreadable(st, &why, err));
    n->searched = !shares_rows;
    return NEEDLE_OK;
}

static size_t choose_unsearched(partition *p)
{
    size_t count = 0;
    for (size_t i = 0; i < p->count; i++) {
        if (may_be_output(p, p->files[i]) && !p->files[i]->searched)
            p->chosen[count++] = p->files[i];
    }
    return count;
}

/* A search for each of many new files would take quadratic time. One search that they share rules out those
 * that have no telling row of any other file. */
static needle_status screen(partition *p, needle_error *err)
{
    if (choose_unsearched(p) < MANY_NEW_FILES)
        return NEEDLE_OK;
    memcpy((void *)p->chosen, (const void *)p->files, p->count * sizeof(note *));
    p->rows_to_sample = FIRST_ROWS;
    NEEDLE__TRY(run_on_chosen(p, p->count, take_sample, err));
    size_t telling = 0;
    for (size_t i = 0; i < p->count; i++) {
        if (!p->files[i]->sample->repeats)
            p->samples[telling++] = p->files[i]->sample;
    }
    NEEDLE__TRY(needle__row_search_init(&p->screen, p->samples, telling, err));
    needle_status st = run_on_chosen(p, choose_unsearched(p), screen_file, err);
    free(p->screen.rows);
    return st;
}

static needle_status examine(partition *p, needle_error *err)
{
    size_t uncounted = 0;
    bool has_work = false;
    for (size_t i = 0; i < p->count; i++) {
        has_work |= p->files[i]->held_ns || (p->count > 1 && may_be_output(p, p->files[i]));
        if (!p->files[i]->counted)
            p->chosen[uncounted++] = p->files[i];
    }
    if (!has_work)
        return NEEDLE_OK;
    NEEDLE__TRY(run_on_chosen(p, uncounted, count_rows, err));
    qsort(p->files, p->count, sizeof(note *), compare_rows);
    NEEDLE__TRY(screen(p, err));
    uint64_t started_ns = needle__monotonic_ns();
    for (note **n = p->files; n < p->files + p->count; n++) {
        if (may_be_output(p, *n) && !(*n)->searched)
            NEEDLE__TRY(search_for_smaller(p, *n, err));
        (*n)->searched = true;
    }
    bool merging = flag_inputs(p) > 0;
    for (note **n = p->files; merging && n < p->files + p->count; n++) {
        if (may_be_output(p, *n) && !(*n)->is_input && !(*n)->searched_again)
            NEEDLE__TRY(search_for_inputs(p, *n, err));
        (*n)->searched_again = true;
    }
    uint64_t rows_held = flag_inputs(p), input_rows = 0;
    for (size_t i = 0; i < p->count; i++)
        input_rows += p->files[i]->is_input ? p->files[i]->rows : 0;
    for (note **n = p->files; n < p->files + p->count; n++) {
        if ((*n)->held_ns >= started_ns && input_rows < rows_held)
            (*n)->rows_gone = p->rows_gone;
        if ((*n)->held_ns)
            review(p, *n, rows_held);
        if ((*n)->held_ns >= started_ns)
            needle__control_log(
                &p->update->job.control, NEEDLE_LOG_WARNING,
                "%s repeats the rows of other files, and is held back until they are removed, "
                "or for %" PRIu64 " s",
                needle__uri_show((*n)->file->uri).text, p->merges->limit_ns / 1000000000);
    }
    return NEEDLE_OK;
}

/* Makes a note for each listed file, and carries over what is known of it. */
static needle_status renew_notes(needle__merges *m, const needle__source *listing, needle_error *err)
{
    note *notes = needle__calloc(listing->file_count, sizeof *notes);
    if (!notes)
        return needle__no_memory(err);
    for (size_t i = 0; i < listing->file_count; i++) {
        const needle__source_file *file = &listing->files[i];
        note *n = &notes[i];
        n->digest = needle__settling_digest(file);
        note *old = find(m, n->digest);
        if (old) {
            *n = *old;
            *old = (note){.digest = n->digest};
        }
        n->file = file;
        n->indexed = n->is_input = false;
        n->partition = 0;
        for (size_t value = 0; value < file->value_count; value++)
            n->partition += hash_partition_value(&file->values[value]);
    }
    qsort(notes, listing->file_count, sizeof *notes, compare_digests);
    needle__merges_release(m);
    m->notes = notes;
    m->count = listing->file_count;
    return NEEDLE_OK;
}

typedef struct {
    uint64_t partition;
    uint64_t rows;
} gone_file;

static int compare_gone(const void *a, const void *b)
{
    return compare(((const gone_file *)a)->partition, ((const gone_file *)b)->partition);
}

/* Notes which listed files the index holds, and lists its other files by partition. */
static needle_status match_index(needle__merges *m, const needle__live_file *known, size_t known_count,
                                 gone_file *gone, size_t *gone_count, needle_error *err)
{
    bool *listed = needle__calloc(known_count, sizeof *listed);
    if (!listed)
        return needle__no_memory(err);
    needle_status st = NEEDLE_OK;
    for (note *n = m->notes; st == NEEDLE_OK && n < m->notes + m->count; n++) {
        const needle__live_file *same = needle__update_find_file(known, known_count, n->file->uri);
        if (same)
            st = needle__diff_is_current(&same->entry, n->file, &n->indexed, err);
        if (!same || !n->indexed)
            continue;
        listed[same - known] = true;
        n->rows = same->entry.record->rows;
        n->counted = true;
        let_go(n);
    }
    *gone_count = 0;
    for (size_t i = 0; i < known_count; i++) {
        if (listed[i])
            continue;
        gone_file *file = &gone[(*gone_count)++];
        *file = (gone_file){.rows = known[i].entry.record->rows};
        needle__bytes values = known[i].entry.values;
        for (needle__partition_value value; needle__fragment_next_value(&values, &value);)
            file->partition += hash_partition_value(&value);
    }
    free(listed);
    qsort(gone, *gone_count, sizeof *gone, compare_gone);
    return st;
}

needle_status needle__merges_observe(needle__merges *m, needle__update *u, const needle__source *listing,
                                     const needle__live_file *known, size_t known_count, needle_error *err)
{
    NEEDLE__TRY(renew_notes(m, listing, err));
    note **files = needle__arena_alloc(&u->arena, m->count, sizeof(note *));
    note **chosen = needle__arena_alloc(&u->arena, m->count, sizeof(note *));
    needle__row_sample **samples = needle__arena_alloc(&u->arena, m->count, sizeof(needle__row_sample *));
    gone_file *gone = needle__arena_alloc(&u->arena, known_count, sizeof *gone);
    if (!files || !chosen || !samples || !gone)
        return needle__no_memory(err);
    size_t gone_count;
    NEEDLE__TRY(match_index(m, known, known_count, gone, &gone_count, err));
    for (size_t i = 0; i < m->count; i++)
        files[i] = &m->notes[i];
    qsort(files, m->count, sizeof(note *), compare_partitions);
    for (size_t first = 0, next_gone = 0; first < m->count;) {
        partition p = {
            .merges = m, .update = u, .files = files + first, .chosen = chosen, .samples = samples};
        uint64_t hash = files[first]->partition;
        for (; first < m->count && files[first]->partition == hash; first++)
            p.count++;
        for (; next_gone < gone_count && gone[next_gone].partition <= hash; next_gone++)
            p.rows_gone += gone[next_gone].partition == hash ? gone[next_gone].rows : 0;
        NEEDLE__TRY(examine(&p, err));
    }
    return NEEDLE_OK;
}

bool needle__merges_holds(const needle__merges *m, const needle__source_file *file)
{
    const note *n = m->held_ns ? find(m, needle__settling_digest(file)) : NULL;
    return n && n->held_ns;
}

bool needle__merges_overdue(const needle__merges *m)
{
    return m->held_ns && needle__monotonic_ns() - m->held_ns >= m->limit_ns;
}

void needle__merges_release(needle__merges *m)
{
    for (size_t i = 0; i < m->count; i++) {
        free(m->notes[i].sample);
        needle__buf_release(&m->notes[i].inputs);
    }
    free(m->notes);
    *m = (needle__merges){.limit_ns = m->limit_ns};
}
