/* The environment variables that drive the runtime. shstk-run sets them; users may too. They are
 * read once, when the runtime is loaded, and ignored in a set-user-ID program. */
#ifndef RUNTIME_ABI_SETTINGS_H
#define RUNTIME_ABI_SETTINGS_H

/* "1": turn the hardware shadow stack on before main, or say why not and exit with
 * SHSTK_EXIT_FAILURE. "try": the same, but run on in silence without one. After "1" has worked the
 * runtime changes it to "try", so that a child is never refused. */
#define SHSTK_ENV_ENABLE "SHSTK_ENABLE"
#define SHSTK_EXIT_FAILURE 125

/* "0": take the runtime out of LD_PRELOAD, and these variables out of the environment, so that the
 * programs that this one starts run without them. */
#define SHSTK_ENV_INHERIT "SHSTK_INHERIT"

/* "1": turn the crash report on. */
#define SHSTK_ENV_REPORT "SHSTK_REPORT"

/* The file that the report is appended to, in place of standard error. %p is the process ID. */
#define SHSTK_ENV_REPORT_FILE "SHSTK_REPORT_FILE"

/* The program that adds names to the report, or "" for none. The default is the shstk-symbolize
 * that was installed with the runtime. */
#define SHSTK_ENV_SYMBOLIZER "SHSTK_SYMBOLIZER"

/* "1": every wrong return is fatal, even where the program has jumped or switched stacks by its own
 * means. */
#define SHSTK_ENV_STRICT "SHSTK_STRICT"

/* "1": say nothing when a thread's shadow stack is switched off. */
#define SHSTK_ENV_QUIET "SHSTK_QUIET"

/* AddressSanitizer refuses to start behind a preloaded library, lest that hide its wrappers. Ours
 * call its own, so shstk-run puts this at the head of its options. */
#define ASAN_OPTIONS_VARIABLE "ASAN_OPTIONS"
#define ASAN_ANY_ORDER "verify_asan_link_order=0"

/* "0": the software stack's exit hook lets a function return to a wrong address. */
#define SHSTK_ENV_SOFT_CHECK "SHSTK_SOFT_CHECK"

/* This one is shstk-cc's. "1": each gate overwrites all that it takes to be free, so that a
 * program's tests show if that is wrong. */
#define SHSTK_ENV_CC_TRASH "SHSTK_CC_TRASH"

#endif
