#include "coredump/target/run/watch.h"

#include "common/array.h"
#include "coredump/target/proc.h"
#include "coredump/target/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  MAX_STACK_COPY = 1 << 20,
  COPY_ABOVE_WORD = 512, // covers the frame record of the function that owns the word
  SYSTEM_CALL_STOP = SIGTRAP | 0x80,
};

static void close_word(struct watched_word *word) {
  for (size_t i = 0; i < KEPT_CHANGES; i++)
    free(word->changes[i].stack.bytes);
  close(word->memory);
  free(word);
}

void watch_forget_process(struct watch *watch, pid_t process) {
  size_t kept = 0;
  ARRAY_FOR_EACH (word, watch->words, watch->word_count) {
    if ((*word)->process == process)
      close_word(*word);
    else
      watch->words[kept++] = *word;
  }
  watch->word_count = kept;
}

void watch_close(struct watch *watch) {
  ARRAY_FOR_EACH (word, watch->words, watch->word_count)
    close_word(*word);
  free(watch->words);
}

static struct watched_word *find_word(const struct watch *watch, pid_t process, uint64_t address) {
  ARRAY_FOR_EACH (word, watch->words, watch->word_count)
    if ((*word)->process == process && (*word)->address == address)
      return *word;
  return NULL;
}

const struct watched_word *watch_find_word(const struct watch *watch, pid_t process,
                                           uint64_t address) {
  return find_word(watch, process, address);
}

const struct change *watched_word_change(const struct watched_word *word, size_t age) {
  if (age >= MIN(word->change_count, KEPT_CHANGES))
    return NULL;
  return &word->changes[(word->change_count - 1 - age) % KEPT_CHANGES];
}

// A stack may have yet to grow that far, and then starts out as zeros.
static uint64_t read_value(const struct watched_word *word) {
  uint64_t value;
  return pread(word->memory, &value, sizeof value, (off_t)word->address) == sizeof value ? value
                                                                                         : 0;
}

static struct watched_word *open_word(struct watch *watch, pid_t process, pid_t tid,
                                      uint64_t address) {
  struct watched_word *word = find_word(watch, process, address);
  if (word || !(word = calloc(1, sizeof *word)))
    return word;
  word->process = process;
  word->address = address;
  word->memory = open(proc_path(tid, "mem").text, O_RDONLY | O_CLOEXEC);
  word->value = read_value(word);
  if (word->memory >= 0 && ARRAY_PUSH(watch->words, watch->word_count, word))
    return word;
  close_word(word);
  return NULL;
}

// A word of a live frame is never written as often as KEPT_CHANGES. So after that many hits a
// breakpoint starts to wait for the function, and after as many more with no call of it the
// watchpoints rest until the next. A busy program then runs at full speed.
static void set_traps(struct watch *watch, struct thread_watch *own, pid_t tid) {
  struct traps traps = {0};
  if (!own->is_stepping && own->hits >= KEPT_CHANGES)
    traps.instruction = own->function;
  bool rests = own->is_stepping || (own->function && own->hits >= 2 * KEPT_CHANGES);
  for (size_t i = 0; i < TRAP_WORDS && !rests; i++)
    traps.words[i] = own->words[i] ? own->words[i]->address : 0;
  if (memcmp(&traps, &own->traps, sizeof traps) == 0)
    return;
  if (!watch->arch->set_traps(tid, &own->traps, &traps) && errno != ESRCH)
    watch->refusal = errno;
  own->traps = traps;
}

void watch_start_thread(struct watch *watch, struct thread_watch *own, pid_t process, pid_t tid) {
  const struct watch_plan *plan = &watch->plan;
  *own = (struct thread_watch){0};
  struct stat executable;
  struct thread thread = {.tid = tid};
  if (stat(proc_path(tid, "exe").text, &executable) != 0 || executable.st_dev != plan->device ||
      executable.st_ino != plan->inode || !tracee_read_registers(watch->arch, &thread))
    return;
  tracee_read_thread_pointer(watch->arch, &thread);
  uint64_t shift = proc_read_main_stack(tid) - plan->main_stack;
  own->function = shift ? 0 : plan->function; // where the stack has moved, so has the code
  // Every thread watches the first word, for it may have been lent the buffer. Each also watches
  // its own stack, since any thread of a pool may be given the input.
  uint64_t shared = plan->address + (plan->is_on_main_stack ? shift : 0);
  uint64_t in_own_stack = plan->address - plan->thread_pointer + thread.thread_pointer;
  own->words[0] = open_word(watch, process, tid, shared);
  if (plan->thread_pointer && thread.thread_pointer && in_own_stack != shared)
    own->words[1] = open_word(watch, process, tid, in_own_stack);
  set_traps(watch, own, tid);
}

static void copy_stack(const struct arch *arch, const struct watched_word *word,
                       struct change *change) {
  uint64_t start = change->thread.registers.value[REGISTER_SP] - arch->red_zone;
  size_t size = MIN(word->address + COPY_ABOVE_WORD - start, MAX_STACK_COPY);
  free(change->stack.bytes);
  change->stack.bytes = malloc(size);
  ssize_t count =
      change->stack.bytes ? pread(word->memory, change->stack.bytes, size, (off_t)start) : 0;
  change->stack.range = (struct range){start, start + (uint64_t)MAX(count, 0)};
}

// One thread's stop may show a change before the stop of the thread that made it has been read. So
// the next author to come explains a change that has none, unless its own thread was seen since.
static void compare(const struct watch *watch, struct watched_word *word, enum change_author author,
                    const struct thread *thread) {
  uint64_t value = read_value(word);
  struct change *change = &word->changes[(word->change_count - 1) % KEPT_CHANGES];
  if (value != word->value) {
    change = &word->changes[word->change_count++ % KEPT_CHANGES];
    change->before = word->value;
    word->value = value;
  } else if (!author || !word->change_count || change->author ||
             change->thread.tid == thread->tid) {
    return;
  }
  change->author = author;
  change->thread = *thread;
  if (author && (thread->registers.known || tracee_read_registers(watch->arch, &change->thread)))
    copy_stack(watch->arch, word, change);
}

// Any call of a process's only thread may have written. Among several threads, it must be one that
// can be seen to have read into the word, or one that reads into buffers that are listed elsewhere.
static bool call_may_write(const struct thread_watch *own, const struct watched_word *word,
                           int64_t result) {
  for (size_t i = 0; i < ARRAY_LENGTH(own->call_arguments); i++)
    if (result > 0 && range_overlaps((struct range){word->address, word->address + WORD_BYTES},
                                     (struct range){own->call_arguments[i],
                                                    own->call_arguments[i] + (uint64_t)result}))
      return true;
  if (read_value(word) == word->value)
    return false;
  static const long scatterers[] = {SYS_readv,   SYS_preadv,   SYS_preadv2,
                                    SYS_recvmsg, SYS_recvmmsg, SYS_process_vm_readv};
  for (size_t i = 0; i < ARRAY_LENGTH(scatterers); i++)
    if (result > 0 && own->call_number == (uint64_t)scatterers[i])
      return true;
  AUTO_FREE pid_t *tids = NULL;
  size_t count;
  struct error ignored;
  return proc_list_threads(word->process, &tids, &count, &ignored) && count == 1;
}

static void on_system_call(struct watch *watch, struct thread_watch *own, pid_t tid) {
  struct __ptrace_syscall_info call = {0};
  ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof call, &call);
  if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
    own->call_number = call.entry.nr;
    memcpy(own->call_arguments, call.entry.args, sizeof own->call_arguments);
  }
  for (size_t i = 0; i < TRAP_WORDS; i++) {
    if (!own->words[i])
      continue;
    bool wrote =
        call.op == PTRACE_SYSCALL_INFO_EXIT && call_may_write(own, own->words[i], call.exit.rval);
    compare(watch, own->words[i], wrote ? CHANGE_BY_SYSTEM_CALL : CHANGE_UNEXPLAINED,
            &(struct thread){.tid = tid});
  }
}

// Returns whether a store has just been made.
static bool on_trap(struct watch *watch, struct thread_watch *own, const siginfo_t *info) {
  watch->has_fired = true;
  tracee_read_registers(watch->arch, &own->at_trap);
  if (own->traps.instruction == own->at_trap.registers.value[REGISTER_PC]) {
    own->hits = 0;
    return false;
  }
  own->trapped_word =
      watch->arch->trapped_word(own->at_trap.tid, &own->traps, (uintptr_t)info->si_addr);
  own->hits = MIN(own->hits + 1, 2 * KEPT_CHANGES);
  own->is_stepping = watch->arch->traps_before_store;
  return !own->is_stepping;
}

bool watch_on_stop(struct watch *watch, struct thread_watch *own, pid_t tid, int status) {
  if (status >> 8 == SYSTEM_CALL_STOP) {
    on_system_call(watch, own, tid);
    return true;
  }
  siginfo_t info = {0};
  if (own->words[0] && status >> 8 == SIGTRAP)
    ptrace(PTRACE_GETSIGINFO, tid, NULL, &info);
  bool has_stepped = own->is_stepping && info.si_code == TRAP_TRACE;
  own->is_stepping = false; // if a signal came first, the store traps again
  own->at_trap.tid = tid;
  bool has_stored = has_stepped || (info.si_code == TRAP_HWBKPT && on_trap(watch, own, &info));
  for (size_t i = 0; i < TRAP_WORDS; i++)
    if (own->words[i])
      compare(watch, own->words[i],
              has_stored && i == own->trapped_word ? CHANGE_BY_STORE : CHANGE_UNEXPLAINED,
              &own->at_trap);
  set_traps(watch, own, tid);
  return has_stepped || info.si_code == TRAP_HWBKPT;
}

int watch_resumption(const struct thread_watch *own) {
  return own->is_stepping ? PTRACE_SINGLESTEP : own->words[0] ? PTRACE_SYSCALL : PTRACE_CONT;
}
