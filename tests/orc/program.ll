; outer calls dynamic, between, nine and inner, which inlines guarded. Each is a kind of frame.
; An object is four integers. A frame's deopt values are its method, its position, a count, a mask
; of those that are references, and the values. vm.hpp numbers the methods.
declare ptr addrspace(1) @allocate(i64)
declare void @observe()
declare i64 @llvm.experimental.deoptimize.i64(...)
@guard_limit = external global i64
@nine_pointer = global ptr @nine

define internal i64 @guarded(ptr addrspace(1) %a, i64 %x) alwaysinline gc "statepoint-example" {
  call void @observe() [ "deopt"(i32 1, i32 10, i32 0, i32 0) ]
  %limit = load i64, ptr @guard_limit
  %holds = icmp slt i64 %x, %limit
  br i1 %holds, label %fast, label %slow, !prof !{!"branch_weights", i32 1000, i32 1}
fast:
  %first = load i64, ptr addrspace(1) %a
  %result = mul i64 %first, %x
  ret i64 %result
slow:
  %interpreted = call i64 (...) @llvm.experimental.deoptimize.i64() [ "deopt"(i32 1, i32 11, i32 2, i32 1, ptr addrspace(1) %a, i64 %x) ]
  ret i64 %interpreted
}

; Its call of __llvm_deoptimize is its last instruction.
define i64 @inner(ptr addrspace(1) %a, i64 %x) #0 gc "statepoint-example" {
  %k = mul i64 %x, 77
  %t = call ptr addrspace(1) @allocate(i64 %k) [ "deopt"(i32 2, i32 20, i32 0, i32 0) ]
  %r = call i64 @guarded(ptr addrspace(1) %a, i64 %x) [ "deopt"(i32 2, i32 21, i32 2, i32 1, ptr addrspace(1) %t, i64 %k) ]
  %first = load i64, ptr addrspace(1) %t
  %scaled = mul i64 %first, %k
  %result = add i64 %r, %scaled
  ret i64 %result
}

; Takes references on the stack, and keeps a derived pointer across its call.
define i64 @nine(i64 %p0, i64 %p1, i64 %p2, i64 %p3, i64 %p4, i64 %p5, i64 %x, ptr addrspace(1) %a, ptr addrspace(1) %b) #0 gc "statepoint-example" {
  %index = and i64 %x, 3
  %field = getelementptr i64, ptr addrspace(1) %b, i64 %index
  %r = call i64 @inner(ptr addrspace(1) %a, i64 %x) [ "deopt"(i32 3, i32 30, i32 0, i32 0) ]
  %value = load i64, ptr addrspace(1) %field
  %s0 = mul i64 %r, %p0
  %s1 = xor i64 %s0, %p5
  %result = add i64 %s1, %value
  ret i64 %result
}

; Has no safepoint. It pushes arguments for an indirect call, and saves its caller's registers.
define i64 @between(ptr addrspace(1) %a, ptr addrspace(1) %b, i64 %x, i64 %y, i64 %z) #0 {
  %callee = load ptr, ptr @nine_pointer
  %r = call i64 %callee(i64 3, i64 1, i64 2, i64 3, i64 4, i64 %z, i64 %x, ptr addrspace(1) %a, ptr addrspace(1) %b)
  %s0 = mul i64 %r, %y
  %s1 = xor i64 %s0, %z
  %result = add i64 %s1, %x
  ret i64 %result
}

define i64 @dynamic(i64 %p0, i64 %p1, i64 %p2, i64 %p3, i64 %p4, i64 %p5, i64 %p6, i64 %x, ptr addrspace(1) %a) #0 gc "statepoint-example" {
  %count = add i64 %x, 1
  %words = alloca i64, i64 %count
  store volatile i64 %p6, ptr %words
  %b = call ptr addrspace(1) @allocate(i64 %count) [ "deopt"(i32 5, i32 50, i32 0, i32 0) ]
  %r = call i64 @between(ptr addrspace(1) %a, ptr addrspace(1) %b, i64 %x, i64 %p0, i64 %p1) [ "deopt"(i32 5, i32 51, i32 0, i32 0) ]
  %kept = load volatile i64, ptr %words
  %first = load i64, ptr addrspace(1) %b
  %s0 = mul i64 %r, %first
  %result = add i64 %s0, %kept
  ret i64 %result
}

; Pushes arguments for a safepoint.
define i64 @outer(i64 %x) #0 gc "statepoint-example" {
  %a = call ptr addrspace(1) @allocate(i64 1000) [ "deopt"(i32 6, i32 60, i32 0, i32 0) ]
  %c = call ptr addrspace(1) @allocate(i64 %x) [ "deopt"(i32 6, i32 61, i32 0, i32 0) ]
  %r = call i64 @dynamic(i64 5, i64 9, i64 2, i64 3, i64 4, i64 5, i64 6, i64 %x, ptr addrspace(1) %a) [ "deopt"(i32 6, i32 62, i32 0, i32 0) ]
  %of_a = load i64, ptr addrspace(1) %a
  %of_c = load i64, ptr addrspace(1) %c
  %s0 = mul i64 %r, %of_a
  %s1 = xor i64 %s0, %of_c
  %result = add i64 %s1, %x
  ret i64 %result
}

attributes #0 = { noinline uwtable }
