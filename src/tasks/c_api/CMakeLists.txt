target_sources(rushlight_text PRIVATE encoding.cpp generation.cpp handle.cpp)
target_sources(rushlight_tasks PRIVATE media.cpp)
