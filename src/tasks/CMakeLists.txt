# The loops around a model's methods. They need the runtime, and not the compiler. Those for text
# are a library of their own, which needs nothing that reads sound or pictures.
add_library(rushlight_text STATIC task_file.cpp)
add_library(rushlight_tasks STATIC)
foreach(name text tasks)
  add_library(rushlight::${name} ALIAS rushlight_${name})
  rushlight_configure(rushlight_${name})
  target_link_libraries(rushlight_${name} PRIVATE rushlight_support)
endforeach()
target_link_libraries(rushlight_text PUBLIC rushlight_runtime PRIVATE rushlight_pcre2 rushlight_utf8proc)
target_link_libraries(rushlight_tasks PUBLIC rushlight_text)

foreach(folder text templates grammar generation image encoding speech)
  add_subdirectory(${folder})
endforeach()
foreach(folder text templates grammar generation encoding)
  rushlight_join(rushlight_text ${folder} ${folder})
endforeach()
rushlight_join(rushlight_tasks speech speech)
