needle_sources(recheck.c row_cache.c row_entry.c row_tags.c)
