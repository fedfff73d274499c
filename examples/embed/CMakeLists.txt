# An app's build. It finds an installed Rushlight, or with -DREPOSITORY=URL fetches its source.
cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES C CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(rushlight GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${TAG})
  FetchContent_MakeAvailable(rushlight)
else()
  find_package(rushlight REQUIRED)
endif()

foreach(library runtime runtime_shared)
  foreach(language c cpp)
    add_executable(classify_${language}_${library} classify.${language})
    target_link_libraries(classify_${language}_${library} PRIVATE rushlight::${library})
  endforeach()
endforeach()

if(TARGET rushlight::compiler)
  add_executable(compile compile.cpp)
  target_link_libraries(compile PRIVATE rushlight::compiler)
endif()
