needle_sources(dead_letters.c hive_values.c json_rows.c row_validator.c)
