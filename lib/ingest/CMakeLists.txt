add_subdirectory(rows)
add_subdirectory(files)
add_subdirectory(kafka)
