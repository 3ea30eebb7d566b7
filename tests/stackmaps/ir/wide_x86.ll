; The sizes that only x86-64 has.
declare void @callee()

define void @wide(<8 x i32> %a, <16 x i32> %b, x86_fp80 %c) "target-features"="+avx512f" gc "statepoint-example" {
  call void @callee() [ "deopt"(<8 x i32> %a, <16 x i32> %b, x86_fp80 %c) ]
  ret void
}
