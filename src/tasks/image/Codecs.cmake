# The libraries that read photos: the system's, or else fetched at a pinned release.
rushlight_c_library(png png.h png png_static pnggroup/libpng v1.6.58
  PNG_FRAMEWORK=OFF PNG_SHARED=OFF PNG_TESTS=OFF PNG_TOOLS=OFF SKIP_INSTALL_ALL=ON)

find_package(JPEG QUIET)
add_library(rushlight_jpeg INTERFACE)
if(JPEG_FOUND)
  target_link_libraries(rushlight_jpeg INTERFACE JPEG::JPEG)
else()
  # Its build refuses to be a part of another.
  include(ExternalProject)
  rushlight_fetch(jpeg libjpeg-turbo/libjpeg-turbo 3.1.4 HEADERS_ONLY)
  set(built ${CMAKE_CURRENT_BINARY_DIR}/jpeg)
  ExternalProject_Add(jpeg_turbo SOURCE_DIR ${jpeg_SOURCE_DIR} BINARY_DIR ${built}
    CMAKE_ARGS -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE}
               -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target jpeg-static
    BUILD_BYPRODUCTS ${built}/libjpeg.a
    INSTALL_COMMAND "")
  add_dependencies(rushlight_jpeg jpeg_turbo)
  target_include_directories(rushlight_jpeg SYSTEM INTERFACE ${jpeg_SOURCE_DIR}/src ${built})
  target_link_libraries(rushlight_jpeg INTERFACE ${built}/libjpeg.a)
endif()

find_path(RUSHLIGHT_EXIF_INCLUDE_DIR libexif/exif-data.h)
find_library(RUSHLIGHT_EXIF_LIBRARY exif)
if(RUSHLIGHT_EXIF_INCLUDE_DIR AND RUSHLIGHT_EXIF_LIBRARY)
  rushlight_header_library(rushlight_exif ${RUSHLIGHT_EXIF_INCLUDE_DIR})
  target_link_libraries(rushlight_exif INTERFACE ${RUSHLIGHT_EXIF_LIBRARY})
else()
  # It has only an Autotools build, which would write these two headers.
  rushlight_fetch(exif libexif/libexif v0.6.26 HEADERS_ONLY)
  set(built ${CMAKE_CURRENT_BINARY_DIR}/exif)
  file(CONFIGURE OUTPUT ${built}/private/config.h CONTENT "#define GETTEXT_PACKAGE \"libexif\"\n")
  file(CONFIGURE OUTPUT ${built}/libexif/_stdint.h CONTENT "#include <stdint.h>\n")
  file(GLOB_RECURSE sources ${exif_SOURCE_DIR}/libexif/*.c)
  add_library(rushlight_exif STATIC EXCLUDE_FROM_ALL ${sources})
  target_include_directories(rushlight_exif SYSTEM PUBLIC ${exif_SOURCE_DIR} ${built}
    PRIVATE ${built}/private)
endif()
