# Every function is optimised for size. LLVM still writes an unwind table for each that can throw.
s/^(attributes #[0-9]+ = \{) uwtable/\1 minsize optsize/

# No function is padded to the size of a cache line.
/^define /s/ align 64 / /

# The agent never shows a stack trace, so no function lists itself for one. LLVM then drops the code
# that notes the line and column before each call, and the names of the functions.
/^  store ptr %source_frame(\.previous)?, ptr %source_frame\.chain$/d
/^  call void @scr_stack_(enter|leave)\(ptr %source_frame[,)]/d
