/* What the commands that look keys up share: one table of options, and the index or lake that they name. */
#ifndef NEEDLE_CLI_SUPPORT_LOOKUP_H
#define NEEDLE_CLI_SUPPORT_LOOKUP_H

#include <needle/query.h>

#include "support/keys.h"
#include "support/lake.h"
#include "support/open.h"

/* clang-format off */
#define CLI_OPTIONS_LOOKUP \
    CLI_OPTIONS_INDEX_OR_LAKE, \
    {"table", CLI_TEXT, "NAME", .help = "The table of the lake"}, \
    CLI_OPTION_NAMESPACE, \
    CLI_OPTION_KEYS_FILE, \
    CLI_OPTION_COLUMNS, \
    {"since", CLI_TEXT, "T", .help = "Only rows at or after this time: ISO 8601, or milliseconds since 1970"}, \
    {"until", CLI_TEXT, "T", .help = "Only rows at or before this time; a bare date is that whole UTC day"}, \
    {"where", CLI_TEXT, "EXPRESSION", .help = "Only rows for which this SQL condition is true"}, \
    {"until-per-key", CLI_FLAG, .help = "Each key comes with its own --until, as KEY,TIME or KEY<tab>TIME"}, \
    {"position-column", CLI_TEXT, "NAME", .help = "Add a column with the position of each row's key, from 0"}, \
    {"keep-missing", CLI_FLAG, .help = "Give a row of nulls for each key that has no rows"}, \
    {"order", CLI_CHOICE, "asc|desc", .help = "Sort each key's rows by the time column"}, \
    {"offset", CLI_NUMBER, "N", .help = "Skip this many rows of each key, after filters"}, \
    {"limit", CLI_NUMBER, "N", .help = "Return at most this many rows of each key"}, \
    {"after", CLI_TEXT, "CURSOR", .help = "Continue from the `next` of the same query's last reply"}, \
    {"min-count", CLI_NUMBER, "N", "Leave out each file that holds fewer of the key's rows", \
     .alias = "min-listens"}, \
    {"covering-only", CLI_FLAG, .help = "Give each file's aggregates from the index, and no rows"}, \
    {"no-file-lists", CLI_FLAG, .help = "In JSON, leave out the covering values of each file"}, \
    {"dimension", CLI_TEXT, "C", .help = "Look the keys up in this dimension instead of the key column"}, \
    {"prefix", CLI_FLAG, \
     .help = "Each KEY starts the values of a sorted dimension, or is the leading parts of a compound key"}, \
    {"range-start", CLI_TEXT, "A", "With no KEY: every value of a sorted dimension from A on", \
     .may_be_empty = true}, \
    {"range-end", CLI_TEXT, "B", "With no KEY: every value up to and including B", .may_be_empty = true}, \
    CLI_OPTIONS_OPEN, \
    {"no-verify", CLI_FLAG, .help = "Read files even if they have changed since indexing; rows may be wrong"}, \
    {"plan", CLI_CHOICE, "fewest-bytes|fewest-rounds", \
     .help = "What to save (default: bytes on a local disk, round trips elsewhere)"}, \
    {"threads", CLI_NUMBER, "N", "Decode on at most this many threads (default: the idle cores)", .min = 1, \
     .max = 1024}, \
    {"timeout-ms", CLI_NUMBER, "N", "Fail if the lookup takes longer than this", .min = 1, .max = UINT32_MAX}
/* clang-format on */

/* Where lookups go. One of the two is open. */
typedef struct {
    needle_index *index;
    needle_lake *lake;
} cli_source;

/* Turns CLI_OPTIONS_LOOKUP into the library's options, which point into `args`. */
needle_query_options cli_lookup_options(const cli_args *args);

/* Whether the command line asks for a range of a dimension, and so for no key. */
bool cli_lookup_is_range(const cli_args *args);

/* Takes the keys from the operands or from --keys-file. A range has none. Returns an exit status. The caller
 * releases `keys` whatever the outcome. */
int cli_lookup_keys(const cli_args *args, cli_keys *keys);

/* Opens the lake if `managed`, and otherwise the index; see cli_choose_lake(). Without --cache-mb, there is a
 * cache in memory only if `cached`. Returns an exit status. The caller closes `source` whatever the outcome.
 */
int cli_source_open(const cli_args *args, bool managed, bool cached, cli_source *source);
void cli_source_close(cli_source *source);

needle_status cli_source_lookup(const cli_source *source, const needle_text *keys, size_t key_count,
                                const needle_query_options *options, needle_query **query, needle_error *err);

#endif
