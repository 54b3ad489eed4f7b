/* Sample listening events, for `generate` and the demos. The same settings give the same rows anywhere. */
#ifndef NEEDLE_CLI_SUPPORT_SAMPLE_H
#define NEEDLE_CLI_SUPPORT_SAMPLE_H

#include <needle/prepare.h>

#include "support/command.h"

#define CLI_SAMPLE_KEY "user_id"
#define CLI_MODES "sorted|zstd-frames|row-groups|one-page-per-key|aligned|interleaved|cogrouped|blob|plain"

/* clang-format off */
#define CLI_OPTION_MODE \
    {"mode", CLI_CHOICE, CLI_MODES, .help = "The layout (default: zstd-frames)"}
#define CLI_OPTIONS_SAMPLE \
    {"files", CLI_NUMBER, "N", "Days of events, a file each (default 4)", .min = 1, .max = 36500}, \
    {"rows", CLI_NUMBER, "N", "Events in each day (default 50000)", .min = 1, .max = UINT64_C(1) << 40}, \
    {"users", CLI_NUMBER, "N", "Different users, from user_0000 on (default 10000)", .min = 1, \
     .max = UINT32_MAX}, \
    {"seed", CLI_NUMBER, "N", .help = "Another seed gives other events (default 1)"}
/* clang-format on */

typedef struct {
    uint64_t days, rows, users, seed;
} cli_sample;

/* Reads the settings from CLI_OPTIONS_SAMPLE. */
cli_sample cli_sample_settings(const cli_args *args);

/* Writes the events below `out`, in a Hive folder for each day, as needle_prepare_arrow() does. */
needle_status cli_sample_write(const cli_sample *sample, const char *out, needle_prepare_options opts,
                               char **report, needle_error *err);

#endif
