/* Arm's MPS2 boards, as qemu has them. There is no heap. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}
ENTRY(reset)

SECTIONS {
  .text : {
    LONG(ORIGIN(RAM) + LENGTH(RAM))  /* The stack's top comes before the vectors. */
    KEEP(*(.vectors))
    *(.text* .rodata*)
  } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .model : { *(.model) } > FLASH
  .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
  data_image = LOADADDR(.data);
  .bss : { zeros_start = .; *(.bss*) zeros_end = .; } > RAM
}
