/* Choosing keys at random, for a command that times or plans lookups and was given none. */
#ifndef NEEDLE_CLI_SUPPORT_DRAW_KEYS_H
#define NEEDLE_CLI_SUPPORT_DRAW_KEYS_H

#include "support/json.h"
#include "support/lookup.h"

typedef struct {
    needle_text *items; /* all different */
    size_t count;
    cJSON *report; /* what `items` point into */
} cli_drawn_keys;

/* Draws at least one key and at most `most`, as --seed says. With --dimension they are values of that
 * dimension. Returns an exit status. The caller releases `keys` whatever the outcome. */
int cli_draw_keys(const cli_args *args, const cli_source *source, size_t most, cli_drawn_keys *keys);
void cli_drawn_keys_release(cli_drawn_keys *keys);

#endif
