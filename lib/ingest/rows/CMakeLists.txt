needle_sources(dead_letters.c hive_values.c intake.c json_rows.c)
