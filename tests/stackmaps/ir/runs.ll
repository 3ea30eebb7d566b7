; Compiled code that stops at a safepoint, for run_safepoint.c. x86-64 only.

; Saves the registers that a call preserves, by DWARF number, with the return address as number 16.
; It calls on_safepoint with them, and loads them again, since a collector may have changed them.
module asm ".text"
module asm "safepoint:"
module asm "  sub $136, %rsp"
module asm "  mov %rbx, 3*8(%rsp);  mov %rbp, 6*8(%rsp)"
module asm "  mov %r12, 12*8(%rsp); mov %r13, 13*8(%rsp)"
module asm "  mov %r14, 14*8(%rsp); mov %r15, 15*8(%rsp)"
module asm "  lea 144(%rsp), %rax;  mov %rax, 7*8(%rsp)"
module asm "  mov 136(%rsp), %rax;  mov %rax, 16*8(%rsp)"
module asm "  mov %rsp, %rdi"
module asm "  mov on_safepoint@GOTPCREL(%rip), %rax"
module asm "  call *(%rax)"
module asm "  mov 3*8(%rsp), %rbx;  mov 6*8(%rsp), %rbp"
module asm "  mov 12*8(%rsp), %r12; mov 13*8(%rsp), %r13"
module asm "  mov 14*8(%rsp), %r14; mov 15*8(%rsp), %r15"
module asm "  add $136, %rsp"
module asm "  ret"

@on_safepoint = global i8* null
@__start_llvm_stackmaps = external global i8
@__stop_llvm_stackmaps = external global i8
@section_bounds = global [2 x i8*] [i8* @__start_llvm_stackmaps, i8* @__stop_llvm_stackmaps]

declare void @safepoint()
declare token @llvm.experimental.gc.statepoint.p0f_isVoidf(i64, i32, void ()*, i32, i32, ...)
declare i64 addrspace(1)* @llvm.experimental.gc.relocate.p1i64(token, i32, i32)

; Makes the safepoint's function the second in the section.
define void @other() gc "statepoint-example" {
  call void @safepoint() [ "deopt"() ]
  ret void
}

; Each frame of the bundle is its method, its position, its number of values, and those values.
; Returns the object's field 2, and stores where it then finds the object.
define i64 @compiled(i64 addrspace(1)* %object, i64 %n, i32 %small, double %real, i64 addrspace(1)** %seen) gc "statepoint-example" {
  %slot = alloca i64
  store i64 %n, i64* %slot
  %field = getelementptr i64, i64 addrspace(1)* %object, i64 2
  %n3 = mul i64 %n, 3
  %n5 = mul i64 %n, 5
  %n7 = mul i64 %n, 7
  %n9 = mul i64 %n, 9
  %n11 = mul i64 %n, 11
  %n13 = mul i64 %n, 13
  %half = insertelement <2 x i64> undef, i64 %n3, i32 0
  %pair = insertelement <2 x i64> %half, i64 %n5, i32 1
  %point = call token (i64, i32, void ()*, i32, i32, ...) @llvm.experimental.gc.statepoint.p0f_isVoidf(i64 77, i32 0, void ()* elementtype(void ()) @safepoint, i32 0, i32 0, i32 0, i32 0)
    [ "deopt"(i32 1, i32 14, i32 7, i64 %n, i64 %n3, i64 %n5, i64 %n7, i64 %n9, i64 %n11, i64 %n13,
              i32 2, i32 -1, i32 7, i64 addrspace(1)* %object, i32 %small, double %real, <2 x i64> %pair, i64* %slot, i32 -5, i64 81985529216486895),
      "gc-live"(i64 addrspace(1)* %object, i64 addrspace(1)* %field) ]
  %moved = call i64 addrspace(1)* @llvm.experimental.gc.relocate.p1i64(token %point, i32 0, i32 0)
  %moved_field = call i64 addrspace(1)* @llvm.experimental.gc.relocate.p1i64(token %point, i32 0, i32 1)
  store i64 addrspace(1)* %moved, i64 addrspace(1)** %seen
  %value = load i64, i64 addrspace(1)* %moved_field
  ret i64 %value
}
