// One function for each shape of frame. A frame is 64 bytes, with its return address, and one that keeps a
// frame pointer has allocated 256 more. NAME_return follows the function's only call. Nothing here is ever run.
.macro function name
	.p2align 6, 0xcc
	.globl \name
	.type \name, @function
\name:
.endm

.macro calls name
	call *%rbx
\name\()_return:
.endm

.macro described name
function \name
	.cfi_startproc
	sub $56, %rsp
	.cfi_def_cfa_offset 64
	calls \name
	add $56, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

	.text
// Where a thread begins.
function first
	.cfi_startproc
	.cfi_undefined rip
	calls first
	hlt
	.cfi_endproc

described plain
described eval

// Its call frame information counts from the frame pointer.
function allocates
	.cfi_startproc
allocates_framed:
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	sub $48, %rsp
	sub %rdi, %rsp
	calls allocates
	leave
	.cfi_def_cfa rsp, 8
	ret
	.cfi_endproc

// Its prologue makes room for arguments, which are gone by the time of its call.
function shrinks
	.cfi_startproc
shrinks_framed:
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	sub $368, %rsp
	call *%rbx
	add $64, %rsp
	calls shrinks
	ud2
	.cfi_endproc

// The rest have no call frame information. This one's epilogue gives its size.
function bare
	sub $56, %rsp
	calls bare
	add $56, %rsp
	ret

// It has no epilogue to read, but keeps a frame pointer.
function chained
chained_framed:
	push %rbp
	mov %rsp, %rbp
	sub %rdi, %rsp
	calls chained
	ud2

// Nothing gives its size.
function opaque
	sub %rdi, %rsp
	calls opaque
	ud2

	.section .note.GNU-stack, "", @progbits
