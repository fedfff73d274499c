set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/format/rush_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated}/format
          ${CMAKE_CURRENT_SOURCE_DIR}/rush.fbs
  DEPENDS rush.fbs
  COMMENT "Generating the .rush schema's header")

add_library(rushlight_schema INTERFACE ${generated}/format/rush_generated.h)
target_include_directories(rushlight_schema SYSTEM INTERFACE ${generated})
target_link_libraries(rushlight_schema INTERFACE rushlight_flatbuffers)
