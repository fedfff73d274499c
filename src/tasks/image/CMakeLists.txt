# Preprocessing needs no library, and so belongs to rushlight_text. Decoding belongs to rushlight_tasks.
