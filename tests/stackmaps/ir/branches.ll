declare void @callee()

define void @branches(i1 %again) gc "statepoint-example" {
  call void @callee() [ "deopt"(i32 1) ]
  br i1 %again, label %more, label %done
more:
  call void @callee() [ "deopt"(i32 2) ]
  br label %done
done:
  call void @callee() [ "deopt"(i32 3) ]
  ret void
}
