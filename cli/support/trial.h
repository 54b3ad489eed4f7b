/* What the demos share: a scratch folder, and a sample lake in it that is written, indexed and timed. */
#ifndef NEEDLE_CLI_SUPPORT_TRIAL_H
#define NEEDLE_CLI_SUPPORT_TRIAL_H

#include <limits.h>

#include <needle/query.h>

#include "support/json.h"
#include "support/sample.h"

typedef struct {
    char path[PATH_MAX - 64]; /* with room for the names below it */
    bool temporary;
} cli_workspace;

/* Uses `keep`, or a temporary folder if that is NULL. Each function here returns an exit status, and the
 * caller closes what it opened also after a failure. */
int cli_workspace_open(const char *keep, cli_workspace *space);
void cli_workspace_close(cli_workspace *space);

typedef struct {
    cJSON *report; /* of needle_prepare_arrow() */
    char index_root[PATH_MAX];
    needle_index *index; /* keeps no cache, so that every lookup reads the lake */
} cli_trial;

int cli_trial_open(const cli_workspace *space, const cli_sample *sample, const char *mode, cli_trial *trial);
void cli_trial_close(cli_trial *trial);

/* The cost of a lookup. */
typedef struct {
    uint64_t rows, files, bytes, requests, ns;
} cli_cost;

/* These measure lookups. Each field of the cost is a median, either over repeats of one key, or over `count`
 * different keys of the index. */
int cli_trial_key(const cli_trial *trial, const char *key, cli_cost *out);
int cli_trial_sample(const cli_trial *trial, size_t *count, cli_cost *out);

#endif
