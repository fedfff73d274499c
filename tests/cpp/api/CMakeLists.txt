# They need only the runtime and the files in tests/data, so they run on emulated CPUs too.
rushlight_add_test(api_test
  SOURCES c_api_test.cpp files_test.cpp load_test.cpp npu_driver_test.cpp ../gpu/driver_leaks.cpp
  LIBRARIES rushlight_runtime)

# It replaces operator new, so it is a program of its own.
rushlight_add_test(allocation_test
  SOURCES allocation_test.cpp ../gpu/driver_leaks.cpp LIBRARIES rushlight_runtime)
