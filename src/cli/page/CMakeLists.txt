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

set(source ${PROJECT_BINARY_DIR}/generated/page_template.cpp)
file(WRITE ${source}.new "#include \"cli/page/page.h\"

const std::string_view rushlight::cli::kPageTemplate = R\"page(${page})page\";
")
file(COPY_FILE ${source}.new ${source} ONLY_IF_DIFFERENT)
target_sources(rushlight_cli PRIVATE ${source} page.cpp)
