#include "support/trial.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>

#include "support/clock.h"
#include "support/console.h"

enum { REPEATS = 21, SAMPLED = 501 };
enum { ROWS, FILES, BYTES, REQUESTS, NS, FIGURES };

typedef struct {
    uint64_t values[FIGURES][SAMPLED];
    size_t count;
} figures;

int cli_workspace_open(const char *keep, cli_workspace *space)
{
    const char *temp = getenv("TMPDIR");
    temp = temp && *temp ? temp : "/tmp";
    space->temporary = false;
    int size = snprintf(space->path, sizeof space->path, "%s%s", keep ? keep : temp,
                        keep ? "" : "/needle-demo-XXXXXX");
    if (size < 0 || (size_t)size >= sizeof space->path)
        return cli_failf(NEEDLE_EINVAL, "the folder's path is too long");
    if (!keep && !mkdtemp(space->path))
        return cli_failf(NEEDLE_EIO, "cannot make a folder in %s: %s", temp, strerror(errno));
    space->temporary = !keep;
    return CLI_DONE;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

void cli_workspace_close(cli_workspace *space)
{
    if (space->temporary && nftw(space->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0)
        cli_warn("cannot remove %s: %s", space->path, strerror(errno));
}

int cli_trial_open(const cli_workspace *space, const cli_sample *sample, const char *mode, cli_trial *trial)
{
    char lake[PATH_MAX], *report;
    *trial = (cli_trial){0};
    snprintf(lake, sizeof lake, "%s/%s/lake", space->path, mode);
    snprintf(trial->index_root, sizeof trial->index_root, "%s/%s/index", space->path, mode);
    needle_prepare_options opts = {sizeof opts, .hooks = cli_hooks(), .mode = mode,
                                   .index = trial->index_root};
    needle_error err;
    if (cli_sample_write(sample, lake, opts, &report, &err))
        return cli_fail(&err);
    trial->report = cli_json_parse(report);
    needle_free(report);
    if (!trial->report)
        return cli_out_of_memory();
    needle_index_options open = {sizeof open, .flags = NEEDLE_INDEX_NO_CACHE};
    return cli_check(needle_index_open(trial->index_root, &open, &trial->index, &err), &err);
}

void cli_trial_close(cli_trial *trial)
{
    needle_index_close(trial->index);
    cJSON_Delete(trial->report);
}

static int look_up(const cli_trial *trial, needle_text key, figures *f)
{
    needle_query_options opts = {sizeof opts, .hooks = cli_hooks()};
    needle_query *query;
    needle_error err;
    struct ArrowArray batch;
    char *text = NULL;
    uint64_t start = cli_now_ns();
    needle_status st = needle_index_lookup(trial->index, &key, 1, &opts, &query, &err);
    while (st == NEEDLE_OK && (st = needle_query_next(query, &batch, &err)) == NEEDLE_OK && batch.release)
        batch.release(&batch);
    f->values[NS][f->count] = cli_now_ns() - start;
    if (st == NEEDLE_OK)
        st = needle_query_report(query, &text, &err);
    needle_query_close(query);
    if (st != NEEDLE_OK)
        return cli_fail(&err);

    static const char *const names[] = {"rows", "files_touched", "bytes_ranged", "requests"};
    cJSON *report = cli_json_parse(text);
    needle_free(text);
    if (!report)
        return cli_out_of_memory();
    for (size_t i = 0; i < NS; i++)
        f->values[i][f->count] = cli_json_count(cli_json_member(report, "totals"), names[i]);
    f->count++;
    cJSON_Delete(report);
    return CLI_DONE;
}

static int rising(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static cli_cost medians(figures *f)
{
    for (size_t i = 0; i < FIGURES; i++)
        qsort(f->values[i], f->count, sizeof(uint64_t), rising);
    size_t at = f->count / 2;
    return (cli_cost){f->values[ROWS][at], f->values[FILES][at], f->values[BYTES][at],
                      f->values[REQUESTS][at], f->values[NS][at]};
}

int cli_trial_key(const cli_trial *trial, const char *key, cli_cost *out)
{
    figures f = {0};
    int status = CLI_DONE;
    while (status == CLI_DONE && f.count < REPEATS)
        status = look_up(trial, (needle_text){key, strlen(key)}, &f);
    *out = medians(&f);
    return status;
}

int cli_trial_sample(const cli_trial *trial, size_t *count, cli_cost *out)
{
    needle_error err;
    char *text;
    if (needle_index_sample(trial->index, SAMPLED, 1, &text, &err))
        return cli_fail(&err);
    cJSON *report = cli_json_parse(text);
    needle_free(text);
    const cJSON *keys = cli_json_member(report, "keys");
    figures f = {0};
    int status = keys ? CLI_DONE : cli_out_of_memory();
    for (const cJSON *key = keys ? keys->child : NULL; key && status == CLI_DONE && f.count < SAMPLED;
         key = key->next)
        status = look_up(trial, cli_json_text(key), &f);
    cJSON_Delete(report);
    *count = f.count;
    *out = medians(&f);
    return status;
}
