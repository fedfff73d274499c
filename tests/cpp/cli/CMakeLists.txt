rushlight_add_test(cli_test SOURCES npy_test.cpp text_test.cpp LIBRARIES rushlight_frontend)
