; Statepoints as a front end writes them itself, which pins down their pairs.
declare void @callee()
declare token @llvm.experimental.gc.statepoint.p0f_isVoidf(i64, i32, void ()*, i32, i32, ...)
declare i64 addrspace(1)* @llvm.experimental.gc.relocate.p1i64(token, i32, i32)

define i64 addrspace(1)* @constant_root() gc "statepoint-example" {
  %point = call token (i64, i32, void ()*, i32, i32, ...) @llvm.experimental.gc.statepoint.p0f_isVoidf(i64 1, i32 0, void ()* elementtype(void ()) @callee, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(i64 addrspace(1)* null) ]
  %moved = call i64 addrspace(1)* @llvm.experimental.gc.relocate.p1i64(token %point, i32 0, i32 0)
  ret i64 addrspace(1)* %moved
}

define i64 addrspace(1)* @derived_root(i64 addrspace(1)* %object) gc "statepoint-example" {
  %field = getelementptr i64, i64 addrspace(1)* %object, i64 3
  %point = call token (i64, i32, void ()*, i32, i32, ...) @llvm.experimental.gc.statepoint.p0f_isVoidf(i64 2, i32 0, void ()* elementtype(void ()) @callee, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(i64 addrspace(1)* %object, i64 addrspace(1)* %field) ]
  %moved = call i64 addrspace(1)* @llvm.experimental.gc.relocate.p1i64(token %point, i32 0, i32 1)
  ret i64 addrspace(1)* %moved
}
