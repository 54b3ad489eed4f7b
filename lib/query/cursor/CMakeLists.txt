needle_sources(cursor_format.c marks.c row_hash.c)
