# shellcheck shell=bash
# On the profiles of LLVM's own tests: our text equals llvm-profdata's, extbinary goes both ways,
# and the check reports nothing.
source "$SPK_SOURCE/tests/support/common.sh"
need_tool llvm-profdata-19
need_shared llvm-profiles

files=("$SPK_SHARED"/llvm-profiles/*.prof*)
for file in "${files[@]}"; do
    llvm-profdata-19 merge --sample --text "$file" -o wanted
    scopepack profile merge "$file" -o - | cmp - wanted
    scopepack profile merge "$file" --format extbinary -o ours.bin
    llvm-profdata-19 merge --sample --text ours.bin -o - | cmp - wanted
    llvm-profdata-19 merge --sample --extbinary "$file" -o theirs.bin
    scopepack profile merge theirs.bin -o - | cmp - wanted

    llvm-profdata-19 merge --sample --text "$file" --weighted-input="3,$file" -o wanted
    scopepack profile merge "$file" --weighted "3,$file" -o - | cmp - wanted
    scopepack profile check "$file"
done
echo "${#files[@]} files agree"
