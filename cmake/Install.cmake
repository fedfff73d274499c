# What `cmake --install` and CPack lay out. The component "runtime" needs no other library.
include(CMakePackageConfigHelpers)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rushlight)
function(rushlight_install component)
  install(TARGETS ${ARGN} EXPORT rushlight-${component} COMPONENT ${component})
  install(EXPORT rushlight-${component} NAMESPACE rushlight:: DESTINATION ${config_folder}
    COMPONENT ${component})
endfunction()

rushlight_install(runtime rushlight_runtime rushlight_runtime_shared)
install(DIRECTORY include/rushlight TYPE INCLUDE COMPONENT runtime)
install(FILES LICENSE TYPE DOC COMPONENT runtime)

if(RUSHLIGHT_BUILD_COMPILER)
  # A shared library keeps its dependencies out of an app's build. Each holds the runtime, so an app
  # links one of them: the tasks for text, or all the tasks and the compiler.
  function(rushlight_bundle target name)
    get_target_property(objects rushlight_runtime SOURCES)
    list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE own)
    add_library(${target} SHARED ${objects} ${own})
    rushlight_configure_product(${target} ${name})
    rushlight_export_only(${target} ${PROJECT_SOURCE_DIR}/cmake/toolkit.map)
    set_target_properties(${target} PROPERTIES SOVERSION ${PROJECT_VERSION})
    target_link_libraries(${target} PRIVATE ${ARGN})
  endfunction()
  rushlight_bundle(rushlight_toolkit toolkit rushlight_compiler rushlight_tasks rushlight_text)
  rushlight_bundle(rushlight_text_shared text_shared rushlight_text)
  set_target_properties(rushlight_text_shared PROPERTIES OUTPUT_NAME rushlight_text)
  rushlight_install(toolkit rushlight_toolkit rushlight_text_shared rushlight_cli)
endif()

configure_file(cmake/rushlight-config.cmake.in rushlight-config.cmake @ONLY)
write_basic_package_version_file(rushlight-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/rushlight-config.cmake
  ${PROJECT_BINARY_DIR}/rushlight-config-version.cmake
  DESTINATION ${config_folder} COMPONENT runtime)

# Relative to the file itself, so that the tree can be moved.
set(pc_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_to_headers ${pc_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_private ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES} ${CMAKE_DL_LIBS})
list(FILTER pc_private INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+.*|m|dl)$")
list(REMOVE_DUPLICATES pc_private)
list(TRANSFORM pc_private PREPEND -l)
list(JOIN pc_private " " pc_private)
configure_file(cmake/rushlight.pc.in rushlight.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rushlight.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
  COMPONENT runtime)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_FILE_NAME
    rushlight-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
