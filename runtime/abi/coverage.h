/* What shstk-cc did with each function that it compiled. This is not installed.
 *
 * There is one byte for each FDE, and one for each function that needed one. They lie in sections
 * that are not loaded, and that stripping leaves. A byte goes when its function does, except by the
 * --gc-sections of gold and mold. It comes with no address, for gold would then refuse the link. */
#ifndef RUNTIME_ABI_COVERAGE_H
#define RUNTIME_ABI_COVERAGE_H

/* A dot and a number follow. */
#define COVERAGE_SECTION ".shstk.functions"

/* Files hold these numbers, so new ones go at the end. */
enum coverage {
  COVERAGE_GATES,
  COVERAGE_NEEDS_NONE, /* it makes no call, and cannot overwrite its return address */
  COVERAGE_COLD_PART,  /* of a function that has a record of its own */

  /* The function was left as it is. */
  COVERAGE_ON_REQUEST,
  COVERAGE_ASSEMBLY,
  COVERAGE_NO_CFI,
  COVERAGE_OTHER_SYNTAX,
  COVERAGE_CONVENTION,
  COVERAGE_DATA_IN_CODE,
  COVERAGE_CONTROL_FLOW,
  COVERAGE_FRAME,
  COVERAGE_TOO_LARGE,
  COVERAGE_COUNT,

  COVERAGE_FIRST_OMISSION = COVERAGE_ON_REQUEST,
  COVERAGE_FIRST_FAILURE = COVERAGE_NO_CFI, /* from here on, against the programmer's wish */
};

/* Why a function was left as it is. */
static inline const char *coverage_reason(enum coverage omission) {
  static const char *const reasons[COVERAGE_COUNT] = {
      [COVERAGE_ON_REQUEST] = "marked SHSTK_UNINSTRUMENTED",
      [COVERAGE_ASSEMBLY] = "naked, or a thunk",
      [COVERAGE_NO_CFI] = "no unwind rules",
      [COVERAGE_OTHER_SYNTAX] = "the file changes the assembler's syntax or mode",
      [COVERAGE_CONVENTION] = "a vector calling convention",
      [COVERAGE_DATA_IN_CODE] = "data or an unknown directive among the instructions",
      [COVERAGE_CONTROL_FLOW] = "jumps or returns that cannot be followed",
      [COVERAGE_FRAME] = "a frame that cannot be followed",
      [COVERAGE_TOO_LARGE] = "branches or jump tables that would be out of reach",
  };
  return reasons[omission];
}

#endif
