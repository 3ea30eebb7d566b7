; One function for each way in which a frame is left. Pointers are typed, for LLVM 14.
declare void @callee()
declare void @many(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64)
declare void @use(i8*)
declare i32 @personality(...)
declare i64 @llvm.experimental.deoptimize.i64(...)

define i64 @pushes(i64 %a, i64 %b) uwtable gc "statepoint-example" {
  call void @callee() [ "deopt"(i64 %a) ]
  call void @many(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10) [ "deopt"(i64 %a) ]
  %sum = add i64 %a, %b
  ret i64 %sum
}

define void @dynamic(i64 %n) gc "statepoint-example" {
  %bytes = alloca i8, i64 %n
  call void @use(i8* %bytes) [ "deopt"(i64 %n) ]
  ret void
}

define void @aligned() gc "statepoint-example" {
  %byte = alloca i8, align 256
  call void @use(i8* %byte) [ "deopt"() ]
  ret void
}

define double @keeps_a_float(double %x) gc "statepoint-example" {
  call void @callee() [ "deopt"() ]
  ret double %x
}

define i64 @ends_in_a_call(i64 %a) uwtable gc "statepoint-example" {
  call void @callee() [ "deopt"() ]
  %fails = icmp eq i64 %a, 0
  br i1 %fails, label %leave, label %done, !prof !{!"branch_weights", i32 1, i32 1000}
done:
  ret i64 %a
leave:
  %result = call i64 (...) @llvm.experimental.deoptimize.i64() [ "deopt"(i64 %a) ]
  ret i64 %result
}

define void @no_table() nounwind gc "statepoint-example" {
  call void @callee() [ "deopt"() ]
  ret void
}

define internal void @catches() gc "statepoint-example" personality i32 (...)* @personality {
  invoke void @callee() [ "deopt"() ] to label %done unwind label %caught
caught:
  landingpad token cleanup
  call void @callee() [ "deopt"() ]
  br label %done
done:
  ret void
}

@keeps_catches = global void ()* @catches
