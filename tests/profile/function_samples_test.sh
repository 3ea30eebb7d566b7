# shellcheck shell=bash
# Runs function_samples.cpp, which is built only where g++ and llvm-14-dev are installed.
source "$SPK_SOURCE/tests/support/common.sh"
need_tool test-function-samples
test-function-samples
