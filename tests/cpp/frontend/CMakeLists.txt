rushlight_add_test(frontend_test SOURCES npy_test.cpp text_test.cpp LIBRARIES rushlight_frontend)
