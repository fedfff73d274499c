# A plug-in's build. It needs an installed Rushlight's headers, and none of its libraries.
cmake_minimum_required(VERSION 3.25)
project(openvino_plugin LANGUAGES CXX)

find_package(rushlight REQUIRED)
find_package(OpenVINO REQUIRED COMPONENTS Runtime)

add_library(openvino_plugin MODULE openvino_plugin.cpp)
target_include_directories(openvino_plugin PRIVATE
  $<TARGET_PROPERTY:rushlight::runtime,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(openvino_plugin PRIVATE openvino::runtime)
target_compile_features(openvino_plugin PRIVATE cxx_std_20)
set_target_properties(openvino_plugin PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
