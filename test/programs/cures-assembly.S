/* All use the frame pointer's register for data, as hand-written cryptography does. */
.macro spin
  xor %ebp, %ebp
  mov $12000000, %ecx
1: imul %eax, %eax
  dec %ecx
  jnz 1b
.endm

.text
.globl with_rules, without_rules, red_zone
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

/* Its rule finds the old stack pointer just under the new one. */
.type red_zone, @function
red_zone:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rax
  .cfi_def_cfa_register %rax
  and $-64, %rsp
  mov %rax, -8(%rsp)
  .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 16
  spin
  mov -8(%rsp), %rsp
  .cfi_def_cfa %rsp, 16
  pop %rbp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
.size red_zone, . - red_zone

.section .note.GNU-stack, "", @progbits
