// The names of signals and of si_code values, as Linux numbers them on x86-64 and AArch64 alike.
// Async-signal-safe, and all in this header, so that the runtime's crash report can use it too.
#ifndef COMMON_SIGNAL_NAMES_H
#define COMMON_SIGNAL_NAMES_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

// A control-protection fault: a return disagreed with the shadow stack. Older C libraries lack it.
#ifndef SEGV_CPERR
#define SEGV_CPERR 10
#endif

// Arm's memory tagging found a wrong tag: some time ago, or at the faulting instruction.
#ifndef SEGV_MTEAERR
#define SEGV_MTEAERR 8
#define SEGV_MTESERR 9
#endif

// Such as "SIGSEGV". NULL for a real-time signal, or a number that is no signal.
static inline const char *signal_name(int number) {
#define NAME(signal) [signal] = #signal
  static const char names[][sizeof "SIGSTKFLT"] = {
      NAME(SIGHUP),  NAME(SIGINT),    NAME(SIGQUIT), NAME(SIGILL),    NAME(SIGTRAP), NAME(SIGABRT),
      NAME(SIGBUS),  NAME(SIGFPE),    NAME(SIGKILL), NAME(SIGUSR1),   NAME(SIGSEGV), NAME(SIGUSR2),
      NAME(SIGPIPE), NAME(SIGALRM),   NAME(SIGTERM), NAME(SIGSTKFLT), NAME(SIGCHLD), NAME(SIGCONT),
      NAME(SIGSTOP), NAME(SIGTSTP),   NAME(SIGTTIN), NAME(SIGTTOU),   NAME(SIGURG),  NAME(SIGXCPU),
      NAME(SIGXFSZ), NAME(SIGVTALRM), NAME(SIGPROF), NAME(SIGWINCH),  NAME(SIGPOLL), NAME(SIGPWR),
      NAME(SIGSYS),
  };
#undef NAME
  return number > 0 && (size_t)number < sizeof names / sizeof *names ? names[number] : NULL;
}

// Such as "SEGV_MAPERR", or NULL.
static inline const char *signal_code_name(int number, int code) {
#define CODE(signal, code)                                                                         \
  { signal, code, #code }
  static const struct {
    int signal; // 0 for any
    int code;
    char name[sizeof "BUS_MCEERR_AR"];
  } codes[] = {
      CODE(0, SI_USER),
      CODE(0, SI_KERNEL),
      CODE(0, SI_QUEUE),
      CODE(0, SI_TIMER),
      CODE(0, SI_TKILL),
      CODE(SIGSEGV, SEGV_MAPERR),
      CODE(SIGSEGV, SEGV_ACCERR),
      CODE(SIGSEGV, SEGV_BNDERR),
      CODE(SIGSEGV, SEGV_PKUERR),
      CODE(SIGSEGV, SEGV_CPERR),
      CODE(SIGBUS, BUS_ADRALN),
      CODE(SIGBUS, BUS_ADRERR),
      CODE(SIGBUS, BUS_OBJERR),
      CODE(SIGBUS, BUS_MCEERR_AR),
      CODE(SIGBUS, BUS_MCEERR_AO),
      CODE(SIGILL, ILL_ILLOPC),
      CODE(SIGILL, ILL_ILLOPN),
      CODE(SIGILL, ILL_PRVOPC),
      CODE(SIGFPE, FPE_INTDIV),
      CODE(SIGFPE, FPE_INTOVF),
      CODE(SIGFPE, FPE_FLTDIV),
      CODE(SIGFPE, FPE_FLTOVF),
      CODE(SIGFPE, FPE_FLTUND),
      CODE(SIGFPE, FPE_FLTRES),
      CODE(SIGFPE, FPE_FLTINV),
      CODE(SIGTRAP, TRAP_BRKPT),
      CODE(SIGTRAP, TRAP_TRACE),
      CODE(SIGSEGV, SEGV_MTEAERR),
      CODE(SIGSEGV, SEGV_MTESERR),
      CODE(SIGILL, ILL_ILLADR),
      CODE(SIGILL, ILL_ILLTRP),
      CODE(SIGILL, ILL_PRVREG),
      CODE(SIGFPE, FPE_FLTSUB),
      CODE(0, SI_MESGQ),
      CODE(0, SI_ASYNCIO),
      CODE(0, SI_SIGIO),
      {SIGFPE, 14, "FPE_FLTUNK"},
      {SIGTRAP, 4, "TRAP_HWBKPT"},
      {SIGSYS, 1, "SYS_SECCOMP"},
  };
#undef CODE
  for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
    if (codes[i].code == code && (!codes[i].signal || codes[i].signal == number))
      return codes[i].name;
  return NULL;
}

// Whether si_addr is the address of a bad access to memory.
static inline bool signal_has_fault_address(int number, int code) {
  bool is_fault = code > 0 && code != SI_KERNEL;
  return is_fault &&
         (number == SIGBUS || (number == SIGSEGV && code != SEGV_CPERR && code != SEGV_MTEAERR));
}

#endif
