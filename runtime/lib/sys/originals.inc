/* Assembly for the table shstk_originals: a struct original for each name, and then a null name.
 * Each address has the label .Laddress_NAME, and starts as the architecture's resolve_first. */
	.data
	.p2align 3
	.globl shstk_originals
	.hidden shstk_originals
shstk_originals:
.irp name, SHARED_ORIGINALS
	.section .rodata.str1.1, "aMS", %progbits, 1
.Lname_\name:
	.asciz "\name"
	.data
	.quad .Lname_\name
.Laddress_\name:
	.quad resolve_first
.endr
	.quad 0, 0

	.text
