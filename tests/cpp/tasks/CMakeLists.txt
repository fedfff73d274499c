rushlight_add_test(tasks_test
  SOURCES speech_test.cpp text_test.cpp
  LIBRARIES rushlight_support rushlight_tasks)
