; LLVM makes a pair for each GC pointer here, but only %object and %listed are roots.
declare void @callee()
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)

define void @among_roots(ptr addrspace(1) %object) gc "statepoint-example" {
  %first = alloca i64
  %second = alloca i64
  %listed = alloca ptr addrspace(1)
  %a = addrspacecast ptr %first to ptr addrspace(1)
  %b = addrspacecast ptr %second to ptr addrspace(1)
  call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 7, i32 0, ptr elementtype(void ()) @callee, i32 0, i32 0, i32 0, i32 0) [ "deopt"(ptr addrspace(1) %object, ptr %listed, ptr addrspace(1) null, ptr addrspace(1) undef, ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %a), "gc-live"(ptr %listed) ]
  ret void
}
