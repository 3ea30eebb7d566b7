; Linked twice, the second group is discarded. Its rows and records stay, with no address.
declare void @callee()
$short = comdat any

; Longer than the ELF header, so that from address 0 it would reach the code that was kept.
define internal void @long() noinline comdat($short) gc "statepoint-example" {
  %bytes = alloca [64 x i8]
  call void asm sideeffect ".fill 70, 1, 0x90", "r"(ptr %bytes) "gc-leaf-function"
  call void @callee() [ "deopt"() ]
  call void asm sideeffect ".fill 100, 1, 0x90", ""() "gc-leaf-function"
  ret void
}

define linkonce_odr void @short() comdat gc "statepoint-example" {
  call void @long() [ "deopt"() ]
  ret void
}
