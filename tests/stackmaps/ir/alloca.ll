; An alloca among a statepoint's roots.
declare void @callee()
declare token @llvm.experimental.gc.statepoint.p0f_isVoidf(i64, i32, void ()*, i32, i32, ...)

define i64 addrspace(1)* @alloca_root(i64 addrspace(1)* %object) gc "statepoint-example" {
  %slot = alloca i64 addrspace(1)*
  store i64 addrspace(1)* %object, i64 addrspace(1)** %slot
  call token (i64, i32, void ()*, i32, i32, ...) @llvm.experimental.gc.statepoint.p0f_isVoidf(i64 2, i32 0, void ()* elementtype(void ()) @callee, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(i64 addrspace(1)** %slot) ]
  %moved = load i64 addrspace(1)*, i64 addrspace(1)** %slot
  ret i64 addrspace(1)* %moved
}

; Two allocas, of which one is a deopt value too.
define void @two_allocas() gc "statepoint-example" {
  %first = alloca i64 addrspace(1)*
  %second = alloca i64 addrspace(1)*
  call token (i64, i32, void ()*, i32, i32, ...) @llvm.experimental.gc.statepoint.p0f_isVoidf(i64 2, i32 0, void ()* elementtype(void ()) @callee, i32 0, i32 0, i32 0, i32 0) [ "deopt"(i64 addrspace(1)** %first), "gc-live"(i64 addrspace(1)** %first, i64 addrspace(1)** %second) ]
  ret void
}
