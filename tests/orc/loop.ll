; spin inlines hot, a loop with no safepoint, and then cold, whose safepoint never runs. The
; branch weights lie, so that this safepoint comes right after the loop.
declare i64 @observe()

define internal i64 @hot(i64 %n) alwaysinline gc "statepoint-example" !dbg !10 {
entry:
  br label %loop, !dbg !11
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i64 [ 1, %entry ], [ %mixed, %loop ]
  %square = mul i64 %hash, %hash, !dbg !11
  %mixed = xor i64 %square, %i, !dbg !11
  %next = add i64 %i, 1, !dbg !12
  %again = icmp ult i64 %next, %n, !dbg !12
  br i1 %again, label %loop, label %done, !dbg !12
done:
  ret i64 %mixed, !dbg !12
}

define internal i64 @cold(i64 %n) alwaysinline gc "statepoint-example" !dbg !20 {
  %result = call i64 @observe() [ "deopt"(i32 8, i32 81, i32 0, i32 0) ], !dbg !21
  ret i64 %result, !dbg !21
}

define i64 @spin(i64 %n) uwtable gc "statepoint-example" !dbg !30 {
  %hash = call i64 @hot(i64 %n) [ "deopt"(i32 9, i32 91, i32 0, i32 0) ], !dbg !31
  %never = icmp eq i64 %hash, 1234567, !dbg !32
  br i1 %never, label %rare, label %done, !dbg !32, !prof !{!"branch_weights", i32 1000, i32 1}
done:
  ret i64 %hash, !dbg !32
rare:
  %result = call i64 @cold(i64 %n) [ "deopt"(i32 9, i32 93, i32 0, i32 0) ], !dbg !33
  ret i64 %result, !dbg !33
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "loop", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !{i32 7, !"Dwarf Version", i32 5}
!4 = !DISubroutineType(types: !{})
!10 = distinct !DISubprogram(name: "hot", file: !1, line: 70, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!11 = !DILocation(line: 71, scope: !10)
!12 = !DILocation(line: 72, scope: !10)
!20 = distinct !DISubprogram(name: "cold", file: !1, line: 80, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!21 = !DILocation(line: 81, scope: !20)
!30 = distinct !DISubprogram(name: "spin", file: !1, line: 90, scopeLine: 90, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!31 = !DILocation(line: 91, scope: !30)
!32 = !DILocation(line: 92, scope: !30)
!33 = !DILocation(line: 93, scope: !30)
