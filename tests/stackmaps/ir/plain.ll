; Plain stack maps and a patchpoint.
declare void @llvm.experimental.stackmap(i64, i32, ...)
declare void @llvm.experimental.patchpoint.void(i64, i32, i8*, i32, ...)

define void @looks_like_a_statepoint(i64 %a) {
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, i64 0, i64 0, i64 1, i64 %a)
  ret void
}

define void @in_registers(i32 %a, float %b) {
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 2, i32 0, i32 %a, float %b)
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 3, i32 0)
  ret void
}

define i64 @patched(i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  call anyregcc void (i64, i32, i8*, i32, ...) @llvm.experimental.patchpoint.void(i64 -2, i32 16, i8* null, i32 1, i64 %sum, i64 %b)
  ret i64 %sum
}
