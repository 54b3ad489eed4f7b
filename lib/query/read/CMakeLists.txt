needle_sources(bind.c local.c read_column.c read_tasks.c reader.c reader_pool.c)
