/* Both use the frame pointer's register for data, as hand-written cryptography does. */
.macro spin
  xor %ebp, %ebp
  mov $12000000, %ecx
1: imul %eax, %eax
  dec %ecx
  jnz 1b
.endm

.text
.globl with_rules, without_rules
.type with_rules, @function
with_rules:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  spin
  pop %rbp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
.size with_rules, . - with_rules

.type without_rules, @function
without_rules:
  push %rbp
  spin
  pop %rbp
  ret
.size without_rules, . - without_rules

.section .note.GNU-stack, "", @progbits
