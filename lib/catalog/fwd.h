/* Declares the catalog and its connections as opaque types, for headers that only pass them along. */
#ifndef NEEDLE_CATALOG_FWD_H
#define NEEDLE_CATALOG_FWD_H

#include <stdbool.h>

#include "base/control.h"
#include "base/error.h"

typedef struct needle__catalog needle__catalog;
struct needle__db;

#endif
