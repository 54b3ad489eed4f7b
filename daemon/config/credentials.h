/* Turns the settings for tokens into the verifier that checks them. */
#ifndef NEEDLE_DAEMON_CONFIG_CREDENTIALS_H
#define NEEDLE_DAEMON_CONFIG_CREDENTIALS_H

#include <needle/auth.h>

#include "config/settings.h"

bool credentials_are_set(const settings *config);

/* Whether the JWT secret is short enough to be guessed. */
bool credentials_are_weak(const settings *config);

/* Leaves *out NULL if no credentials are set. */
bool credentials_load(const settings *config, needle_auth **out, needle_error *err);

#endif
