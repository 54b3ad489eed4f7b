/* Parses a footer from its Thrift bytes, checks it, and builds its schema with the type hints applied. */
#ifndef NEEDLE_PARQUET_METADATA_FOOTER_PARSE_H
#define NEEDLE_PARQUET_METADATA_FOOTER_PARSE_H

#include "parquet/metadata/footer.h"

/* The result lives in `arena`, and its text borrows from `in`. */
needle_status needle__footer_parse(needle__arena *arena, needle__bytes in, needle__footer *out,
                                   needle_error *err);

#endif
