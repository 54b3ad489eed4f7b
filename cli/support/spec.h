/* Writing the JSON specs of tables and namespaces from a command line. The library checks them. */
#ifndef NEEDLE_CLI_SUPPORT_SPEC_H
#define NEEDLE_CLI_SUPPORT_SPEC_H

#include "support/command.h"
#include "support/json.h"

/* A spec that is being built. The first failure is reported and kept in `status`; later calls then do
 * nothing. */
typedef struct {
    cJSON *root;
    int status;
} cli_spec_builder;

/* Starts from the object in --file ("-" is standard input), or from an empty one. */
cli_spec_builder cli_spec_begin(const cli_args *args);

/* Sets a member, and takes `value` over; NULL means that memory ran out. Returns it, or NULL on failure. */
cJSON *cli_spec_set(cli_spec_builder *spec, const char *member, cJSON *value);

/* Sets a member from an option, if that was given: text, a number, true, or a list, as its kind says. */
void cli_spec_option(cli_spec_builder *spec, const cli_args *args, const char *option, const char *member);

/* Sets a member from an option whose values are pairs such as "a=b". The pairs become an object. */
void cli_spec_pairs(cli_spec_builder *spec, const cli_args *args, const char *option, const char *member,
                    char separator);

/* Releases the tree. The caller frees the text, which is NULL after a failure. */
char *cli_spec_finish(cli_spec_builder *spec);

#endif
