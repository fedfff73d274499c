# A distribution's cpp-httplib is compiled with options that change its types, and only its package
# files know which. Debian's has one for pkg-config alone.
find_package(httplib QUIET CONFIG)
if(NOT TARGET httplib::httplib)
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(RUSHLIGHT_HTTPLIB QUIET IMPORTED_TARGET cpp-httplib>=0.11)
  endif()
endif()
if(TARGET httplib::httplib)
  set(httplib httplib::httplib)
elseif(TARGET PkgConfig::RUSHLIGHT_HTTPLIB)
  set(httplib PkgConfig::RUSHLIGHT_HTTPLIB)
else()
  rushlight_fetch(httplib yhirose/cpp-httplib
    b8fe69e4e892ec394ca8de27ab2fe219008690b6  # v0.53.1
    HEADERS_ONLY)
  rushlight_header_library(rushlight_httplib ${httplib_SOURCE_DIR})
  set(httplib rushlight_httplib)
endif()

add_library(rushlight_server STATIC
  access.cpp
  api_error.cpp
  completions.cpp
  connection.cpp
  embeddings.cpp
  fair_semaphore.cpp
  generation_request.cpp
  http.cpp
  models.cpp
  parameters.cpp
  served_model.cpp
  server.cpp
  transcriptions.cpp)
rushlight_configure(rushlight_server)
target_link_libraries(rushlight_server
  PRIVATE rushlight_frontend rushlight_os_tools ${httplib} Threads::Threads)
rushlight_join(rushlight_server http http.cpp OPTIMIZE -Og)
rushlight_join(rushlight_server server . OPTIMIZE -Og)
