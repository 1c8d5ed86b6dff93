/* A quicker way to compile one source with Clang.
 *
 * Each start of Clang spends some 25 ms on loading LLVM, and the general way starts it four times
 * for a file: to list its jobs, as the driver, as the compiler and as the assembler. The shortcut
 * starts it twice. The driver compiles to assembly in its own process, and logs the job as it does
 * so. Then the assembler runs.
 *
 * The command line only tells whether the shortcut is worth trying. The logged job, which also
 * reflects configuration files and the environment, decides whether the assembly is used. */
#ifndef RUNTIME_CC_SHORTCUT_H
#define RUNTIME_CC_SHORTCUT_H

/* `words` is the compiler and its arguments. Exits with the status of the compilation, or returns
 * if the command must take the general way. */
void shortcut_try(char *const *words);

#endif
