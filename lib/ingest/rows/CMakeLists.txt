needle_sources(dead_letters.c intake.c json_rows.c)
