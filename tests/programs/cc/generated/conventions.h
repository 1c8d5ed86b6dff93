/* Calling conventions for generated programs. One that the compiler lacks is replaced by another,
 * so that a program prints the same with every compiler and on every architecture. */
#ifndef GENERATED_CONVENTIONS_H
#define GENERATED_CONVENTIONS_H

#ifdef __x86_64__
#define MS_ABI __attribute__((ms_abi))
#define KEEPS_VECTORS MS_ABI
#else
#define KEEPS_VECTORS __attribute__((aarch64_vector_pcs))
#define MS_ABI KEEPS_VECTORS
#endif

#if defined __x86_64__ && defined __clang__
#define REGCALL __attribute__((regcall))
#define NO_CALLER_SAVED __attribute__((no_caller_saved_registers))
#elif defined __x86_64__
#define REGCALL
#define NO_CALLER_SAVED __attribute__((no_caller_saved_registers, target("general-regs-only")))
#else
#define REGCALL
#define NO_CALLER_SAVED PRESERVE_MOST
#endif

#ifdef __clang__
#define PRESERVE_MOST __attribute__((preserve_most))
#define SWIFTCALL __attribute__((swiftcall))
#else
#define PRESERVE_MOST
#define SWIFTCALL
#endif

/* Clang's own code for this is wrong on AArch64. */
#if defined __clang__ && defined __x86_64__
#define PRESERVE_ALL __attribute__((preserve_all))
#else
#define PRESERVE_ALL PRESERVE_MOST
#endif

#if __has_attribute(preserve_none)
#define PRESERVE_NONE __attribute__((preserve_none))
#else
#define PRESERVE_NONE REGCALL
#endif

#if !defined __clang__ && !defined __cplusplus
#define HAS_NESTED_FUNCTIONS
#endif

#endif
