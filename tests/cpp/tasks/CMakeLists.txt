rushlight_add_test(tasks_test
  SOURCES encoding_test.cpp grammar_test.cpp image_test.cpp live_test.cpp speech_test.cpp
          template_test.cpp text_test.cpp
  LIBRARIES rushlight_support rushlight_tasks)
