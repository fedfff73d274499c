# Other people's file formats.
rushlight_generate_headers(rushlight_foreign_schemas compiler/interchange/schemas pte.fbs tflite.fbs vulkan.fbs xnnpack.fbs)
