; An integer's alloca, cast to a GC pointer. LLVM makes a pair of it, but it holds no reference.
declare void @callee()
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)

define void @only_deopt(i64 %number) gc "statepoint-example" {
  %slot = alloca i64
  store i64 %number, ptr %slot
  %cast = addrspacecast ptr %slot to ptr addrspace(1)
  call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 7, i32 0, ptr elementtype(void ()) @callee, i32 0, i32 0, i32 0, i32 0) [ "deopt"(ptr addrspace(1) %cast) ]
  ret void
}
