# The page's parts become one string.
set(scripts dom.js layout.js graph.js arena.js tables.js main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css ${scripts})
file(READ page.css STYLE)
foreach(name IN LISTS scripts)
  file(READ ${name} text)
  string(APPEND SCRIPT "${text}\n")
endforeach()
file(READ page.html page)
string(CONFIGURE "${page}" page @ONLY)

file(CONFIGURE OUTPUT page_template.inc CONTENT [[R"page(@page@)page"]] @ONLY)
target_include_directories(rushlight_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_sources(rushlight_cli PRIVATE page.cpp)
