; One function for each thing that llc writes for a statepoint. Pointers are typed, for LLVM 14.
declare void @callee()
declare void @many(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64)
declare void @use(i8*)

define void @sizes(i8 %a, i16 %b, i32 %c, i64 %d, float %e, double %f, <4 x i32> %g) gc "statepoint-example" {
  call void @callee() [ "deopt"(i8 %a, i16 %b, i32 %c, i64 %d, float %e, double %f, <4 x i32> %g) ]
  ret void
}

define void @constants() gc "statepoint-example" {
  call void @callee() [ "deopt"(i32 7, i32 -1, i64 -2147483648, i64 4294967296, i64 -81985529216486896, i32 undef) ]
  ret void
}

define void @addresses() gc "statepoint-example" {
  %slot = alloca i8
  call void @use(i8* %slot) [ "deopt"(i8* %slot) ]
  ret void
}

define void @pushes(i64 %a) gc "statepoint-example" {
  call void @callee() [ "deopt"(i64 %a) ]
  call void @many(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10) [ "deopt"(i64 %a) ]
  ret void
}

define void @dynamic(i64 %n) gc "statepoint-example" {
  %bytes = alloca i8, i64 %n
  call void @use(i8* %bytes) [ "deopt"(i64 %n) ]
  ret void
}

define i64 addrspace(1)* @plain_root(i64 addrspace(1)* %object) gc "statepoint-example" {
  call void @callee() [ "deopt"() ]
  ret i64 addrspace(1)* %object
}

define <2 x i64 addrspace(1)*> @vector_root(<2 x i64 addrspace(1)*> %objects) gc "statepoint-example" {
  call void @callee() [ "deopt"() ]
  ret <2 x i64 addrspace(1)*> %objects
}

define internal void @local() gc "statepoint-example" {
  call fastcc void @callee() [ "deopt"(i32 1) ]
  ret void
}

@keeps_local = global void ()* @local
