/* libshstk-trace: true backtraces of core dumps and live processes, from their shadow stacks.
 * Build with `pkg-config --cflags --libs shstk-trace`.
 *
 * A reader finds programs and debug files, and remembers them. A snapshot is one stopped program,
 * opened with a reader. It holds a trace for each thread. <shstk/group.h> counts many cores by
 * signature, and <shstk/profile.h> counts the samples of a running process.
 *
 * Threads. There is no global state. A reader and its snapshots are for one thread at a time, and
 * separate readers may be used at once.
 *
 * Errors. The library neither prints nor exits. A function that can fail takes a `struct
 * shstk_error *`, which may be NULL, and returns NULL or false after filling it in.
 *
 * Structs that begin with `size` may gain fields at their end. Zero one, and set `size` to its
 * sizeof. In options, zero is the default for each field, and NULL for them all. An older, shorter
 * struct is accepted. A newer, longer one is too, unless it sets an option that is not known here;
 * results that are not known here come back as zero. Enums may gain values.
 *
 * Strings that the library gives are NULL where unknown, and last until their snapshot is closed.
 * They hold whatever bytes the program had: see shstk_escape. Strings that it takes are copied.
 *
 * Results have the meaning of the fields of `shstk-bt --json` that they are named after. */
#ifndef SHSTK_TRACE_H
#define SHSTK_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct shstk_reader;
struct shstk_snapshot;
struct shstk_trace;

enum shstk_error_code {
  SHSTK_ERROR_NONE,
  SHSTK_ERROR_SYSTEM,      /* a system call failed, or memory ran out */
  SHSTK_ERROR_ABSENT,      /* what was asked for is not there */
  SHSTK_ERROR_UNSUPPORTED, /* well formed, but of another kind or past a limit */
  SHSTK_ERROR_TRUNCATED,
  SHSTK_ERROR_CORRUPT,
  SHSTK_ERROR_USAGE /* the call breaks a rule of this header */
};

struct shstk_error {
  enum shstk_error_code code;
  char message[1024]; /* what failed and what to try; reads well after the input's name and ": " */
};

/* A copy that is safe for a terminal or a log: controls, bidirectional overrides and bytes that are
 * not UTF-8 become \xNN. The caller frees it. NULL if memory runs out. */
char *shstk_escape(const char *text);

/* Whether a frame with these names is the system's code, which signatures pass over: the C and C++
 * libraries with their headers, the loader, the runtimes of the sanitizers, Rust and Go, and
 * libshstk. Each may be NULL. */
bool shstk_is_system_code(const char *function, const char *file, const char *module);

/* ---- Readers ---- */

struct shstk_reader_options {
  size_t size;
  /* Where the program's files are. Without it, a live process's are sought under its own root. */
  const char *sysroot;
  const char *const *debug_dirs; /* searched before /usr/lib/debug */
  size_t debug_dir_count;

  /* Messages end in advice. These say how your user follows it. The first two complete "supply the
   * file through ...", and the others are whole clauses, such as "choose one thread with -t". */
  const char *sysroot_remedy;
  const char *debug_dir_remedy;
  const char *one_thread_remedy;
  const char *all_threads_remedy;

  /* Is asked before each request to a debuginfod server, for as long as the reader or a snapshot of
   * it is open. A reader does not look again for a file that it was refused. NULL allows all. */
  void *context;
  bool (*may_download)(void *context);

  /* More for signatures to pass over. Each is a pattern, as for fnmatch, of a function's qualified
   * name without parameters or template arguments, or of a module's file name or path. */
  const char *const *ignore;
  size_t ignore_count;
};

/* Files are indexed once for all of a reader's snapshots. Past a few hundred it starts afresh, when
 * no snapshot is open. Debug files are downloaded only from the servers in DEBUGINFOD_URLS. */
struct shstk_reader *shstk_reader_open(const struct shstk_reader_options *options,
                                       struct shstk_error *error);

/* Snapshots that are still open stay usable. NULL is ignored. */
void shstk_reader_close(struct shstk_reader *reader);

/* The warnings that came before the reader's last failure to open a snapshot, or during its last
 * sampling. NULL past the last. They last until the next attempt at either. */
const char *shstk_reader_warning(const struct shstk_reader *reader, size_t index);

/* ---- Snapshots ---- */

struct shstk_snapshot_options {
  size_t size;
  const char *executable; /* the program, where it is not at the path that it ran from */
  int32_t thread;         /* trace only the one with this ID */
  bool compare;           /* make the two ordinary walks as well: see shstk_trace_walk */
  bool defer;             /* only copy the shadow stacks: see shstk_snapshot_finish */

  /* These two are called only while the snapshot is being opened. */
  void *context;
  /* Told now and then how much of a stream has been read. `total` is 0 where unknown. */
  void (*progress)(void *context, uint64_t done, uint64_t total);
  /* The file on this machine that is mapped at this address, or NULL. It is tried first. */
  const char *(*find_file)(void *context, uint64_t address);

  int64_t time; /* of the crash, in seconds since 1970, which a core itself does not record */
  bool explain; /* keep what recovery made of each word: see shstk_trace_scanned_word */
};

/* A core or minidump, plain or compressed, or an apport report. It is never written to. One that is
 * cut short or partly corrupt opens, with warnings, as long as it has a thread. */
struct shstk_snapshot *shstk_snapshot_open_core(struct shstk_reader *reader, const char *path,
                                                const struct shstk_snapshot_options *options,
                                                struct shstk_error *error);

/* The same from a descriptor: a pipe, or a file, which is read from its start. The descriptor stays
 * the caller's to close, at any time. */
struct shstk_snapshot *shstk_snapshot_open_stream(struct shstk_reader *reader, int descriptor,
                                                  const struct shstk_snapshot_options *options,
                                                  struct shstk_error *error);

/* Another process. It is held with ptrace while its stacks are copied, and is running again when
 * this returns. A thread of the library's own holds it, and is the one that calls `find_file`.
 * Meanwhile the caller may get SIGCHLD, and a wait in another thread may see the process stopped.
 * Its exit status is never taken from its parent. */
struct shstk_snapshot *shstk_snapshot_open_process(struct shstk_reader *reader, int32_t pid,
                                                   const struct shstk_snapshot_options *options,
                                                   struct shstk_error *error);

enum shstk_run_state {
  SHSTK_RUN_RUNNING,
  SHSTK_RUN_SUSPENDED, /* by job control */
  SHSTK_RUN_OVER       /* it has crashed or ended */
};

/* A program to run. */
struct shstk_command {
  size_t size;
  const char *const *arguments; /* the first is the program, which is sought in PATH */
  size_t argument_count;
  /* A file whose path replaces each @@ in the arguments, or if there is none is the program's
   * standard input. With NULL the program reads the caller's. */
  const char *input;
  int output;            /* a descriptor for its standard output; 0 leaves it the caller's */
  bool isolate;          /* give it no terminal and no random addresses, and discard its output */
  bool watch;            /* run a smash again, isolated, to observe the write: see shstk_writer */
  uint64_t milliseconds; /* after which it is killed; a watched run has ten times as long */

  void *context;
  void (*on_state)(void *context, enum shstk_run_state state); /* of the first run */
};

enum shstk_ending_kind {
  SHSTK_ENDING_NOT_RUN,
  SHSTK_ENDING_CRASHED,
  SHSTK_ENDING_EXITED,
  SHSTK_ENDING_KILLED,
  SHSTK_ENDING_TIMED_OUT
};

struct shstk_ending {
  size_t size;
  enum shstk_ending_kind kind;
  int status;         /* the exit status, or the signal */
  bool killed_others; /* it ended by itself, and left processes behind */
};

/* Runs a program until it, or a process that it starts, is about to dump core, and gives what that
 * core would. No core is written, and no process is left. If nothing crashes, this fails with
 * SHSTK_ERROR_ABSENT. `ending` may be NULL, and is filled in on failure too. `defer` is ignored.
 *
 * A thread of the library's own traces the program, and makes all callbacks. Meanwhile no other
 * thread may wait for any child but by its ID. */
struct shstk_snapshot *shstk_snapshot_open_run(struct shstk_reader *reader,
                                               const struct shstk_command *command,
                                               const struct shstk_snapshot_options *options,
                                               struct shstk_ending *ending,
                                               struct shstk_error *error);

/* A stopped program that the caller can read, as a debugger or an emulator can. */
struct shstk_target {
  size_t size;
  uint16_t machine; /* as ELF's e_machine: EM_X86_64 or EM_AARCH64 */

  void *context;
  /* Returns how many bytes from the start are known. It may be called by any function that is given
   * the snapshot or its traces, so keep the program stopped until the snapshot is closed. */
  size_t (*read_memory)(void *context, uint64_t address, void *buffer, size_t size);
  /* Is asked, while the snapshot is being opened, for each name that shstk_register_name gives.
   * False where the value is not known. A thread with no register at all is taken to be running. */
  bool (*read_register)(void *context, int32_t tid, const char *name, uint64_t *value);

  const int32_t *threads; /* their IDs: at least one, and the one that crashed first */
  size_t thread_count;
  int signal; /* that it crashed with, or 0 */
  int signal_code;
  uint64_t fault_address;

  /* In the format of /proc/PID/maps. NULL for a process on this machine that the calling thread is
   * tracing: the kernel then gives the mappings, the auxiliary vector and shadow stack pointers. */
  const char *maps;
  const uint64_t *auxiliary_vector;
  size_t auxiliary_vector_words;

  const char *const *thread_names; /* NULL, or for each thread its name or NULL */
};

struct shstk_snapshot *shstk_snapshot_open_target(struct shstk_reader *reader,
                                                  const struct shstk_target *target,
                                                  const struct shstk_snapshot_options *options,
                                                  struct shstk_error *error);

/* A machine's registers, as GDB names them: those that frames have, then the thread pointer and the
 * shadow stack pointer. NULL past the last, and for a machine that is not supported. */
const char *shstk_register_name(uint16_t machine, size_t index);

/* Whether the first thread may have been stopped in a return. This is cheap, and a deferred
 * snapshot knows it. */
bool shstk_snapshot_may_have_refusal(const struct shstk_snapshot *snapshot);

/* Names and checks the frames of a deferred snapshot, which has no traces and no reports until
 * then. Any other is finished already. */
bool shstk_snapshot_finish(struct shstk_snapshot *snapshot, struct shstk_error *error);

/* NULL is ignored. */
void shstk_snapshot_close(struct shstk_snapshot *snapshot);

/* ---- Results ----
 *
 * A function that takes an index returns false or NULL past the last, so it needs no count. */

struct shstk_program {
  size_t size;
  const char *executable;
  const char *command;     /* the start of the command line */
  const char *signal_name; /* such as "SIGSEGV"; NULL if nothing crashed */
  const char *signal_code; /* such as "SEGV_CPERR" */
  int signal;
  uint16_t machine; /* as ELF's e_machine */
  bool has_runtime; /* libshstk was in it, preloaded or linked */
  bool has_fault_address;
  uint64_t fault_address;

  const char *signature; /* the same for crashes of one bug; NULL until the snapshot is finished */
  const char *architecture; /* as `uname -m` prints it */
  int64_t time;             /* in seconds since 1970; 0 where unknown */
  int32_t pid;              /* 0 where unknown */

  size_t signature_frame; /* of the first trace, from which the signature's functions are sought */
  const char *signature_function; /* comes before them: it held a smashed buffer, and has left */
};

void shstk_snapshot_program(const struct shstk_snapshot *snapshot, struct shstk_program *program);

/* The program, a library or the vDSO. */
struct shstk_module {
  size_t size;
  const char *path; /* as the process saw it */
  uint64_t start;
  uint64_t end;
  uint64_t bias;      /* an address in memory, minus the ELF file's number for it */
  char build_id[136]; /* in hex; "" where unknown */
};

/* In the order of their addresses. Set `*cursor` to 0 for the first. False after the last. */
bool shstk_snapshot_next_module(const struct shstk_snapshot *snapshot, size_t *cursor,
                                struct shstk_module *module);

/* Problems that did not stop the work. Each names a cause and what to do about it. */
const char *shstk_snapshot_warning(const struct shstk_snapshot *snapshot, size_t index);

/* The crashing thread's comes first. A finished snapshot has at least one, and owns them. */
const struct shstk_trace *shstk_snapshot_trace(const struct shstk_snapshot *snapshot, size_t index);

enum shstk_shadow_kind {
  SHSTK_SHADOW_NONE,
  SHSTK_SHADOW_HARDWARE,
  SHSTK_SHADOW_SOFTWARE
};

/* Why a trace is incomplete, or its verdict unknown. */
enum shstk_reason {
  SHSTK_REASON_NONE,
  SHSTK_REASON_NO_SHADOW_STACK,
  SHSTK_REASON_SWITCHED_OFF,   /* by the runtime, which could not follow the program */
  SHSTK_REASON_NOT_STOPPED,    /* the thread is running, or in uninterruptible sleep */
  SHSTK_REASON_TRUNCATED,      /* the core is cut short */
  SHSTK_REASON_MISSING_MEMORY, /* it was not dumped, or cannot be read */
  SHSTK_REASON_CORRUPT,        /* the core, a shadow stack, its pointer or the registry */
  SHSTK_REASON_NO_POINTER,     /* whatever wrote the core left the shadow stack pointer out */
  SHSTK_REASON_FULL,           /* a software shadow stack had no room for the newest calls */
  SHSTK_REASON_STALE_ENTRIES,  /* some are, or may be, of calls that have ended */
  SHSTK_REASON_LIMIT,          /* on frames, or on the effort of searching */
  SHSTK_REASON_UNCHECKED,      /* some live frames have no entry to be compared with */
  SHSTK_REASON_FRAME_LOST,     /* a frame cannot be found on the ordinary stack */
  SHSTK_REASON_STACK_SWITCH,   /* the shadow stack describes another stack */
  SHSTK_REASON_UNEXPLAINED     /* something is wrong, but no overwritten slot is found */
};

/* Why the processor or the exit hook refused a return. */
enum shstk_refusal {
  SHSTK_REFUSAL_NONE,
  SHSTK_REFUSAL_OVERWRITTEN,
  SHSTK_REFUSAL_STACK_POINTER, /* the slot is intact, but the stack pointer points elsewhere */
  SHSTK_REFUSAL_JUMP,          /* a longjmp or the like left entries behind */
  SHSTK_REFUSAL_STACK_SWITCH
};

struct shstk_thread_state {
  size_t size;
  int32_t tid;
  bool crashed;
  bool gap_after; /* callers beyond the last frame are overwritten, or could not be unwound */
  bool has_shadow_pointer;
  uint64_t shadow_pointer;
  enum shstk_shadow_kind shadow_kind;
  enum shstk_refusal refusal;
  /* NONE only where the whole live shadow stack was read, from a known pointer. */
  enum shstk_reason incomplete_code;
  const char *incomplete_reason; /* the same in words, with particulars */
  size_t frame_count;
  size_t candidate_count;
  const char *name;
};

void shstk_trace_thread(const struct shstk_trace *trace, struct shstk_thread_state *thread);

/* Where a frame's address came from, and so how far to trust it. */
enum shstk_source {
  SHSTK_SOURCE_REGISTERS,
  SHSTK_SOURCE_SHADOW,
  SHSTK_SOURCE_SIGNAL_CONTEXT, /* an interrupted function, read from the ordinary stack */
  SHSTK_SOURCE_UNWIND,         /* ordinary unwinding, which believes the stack */
  SHSTK_SOURCE_SCAN,           /* it survives an overwrite, and unwinds to the frames beyond */
  SHSTK_SOURCE_DEDUCED,        /* it is overwritten, but every path of calls that fits has it */
  SHSTK_SOURCE_CODE,           /* unwinding by the machine code, where there is no CFI */
  SHSTK_SOURCE_FRAME_POINTER   /* from a frame record of generated code that leads to the end */
};

/* One call. An inlined call is a frame of its own, with the pc of the frame that holds it. */
struct shstk_frame {
  size_t size;
  uint64_t pc;        /* the program counter, or the return address as stored */
  const char *module; /* the path as the process saw it */
  uint64_t offset;    /* pc as the module's ELF file numbers it */
  const char *function;
  const char *file;
  unsigned line; /* or 0 */
  enum shstk_source source;
  bool has_offset;
  bool inlined;
  bool gap_before;  /* frames may be missing between this one and the one before it */
  bool abandoned;   /* of a candidate: a jump left its entry behind */
  bool overwritten; /* its locals may lie in the damage */

  uint64_t gap_bytes; /* of stack that the frames missing before it take; 0 where unknown */
  /* Where a deduced function has several calls that fit: the return addresses besides `pc`, which
   * is no likelier than they are. `line` is 0 unless all agree. They last as strings do. */
  const uint64_t *other_pcs;
  size_t other_pc_count;

  bool exact;     /* `pc` is no return address, so its line is that of `pc` and not of `pc - 1` */
  bool returning; /* the function's body has ended, so none of its inlined calls is in progress */
  uint64_t function_offset; /* where `function` is NULL: its start if known, and else `offset` */

  /* Where a linker or compiler folded identical functions into one: another of them. The call may
   * be of any, and `function`, `file`, `line` and the inlined calls describe just one. */
  const char *folded_with;
};

/* From the innermost out. */
bool shstk_trace_frame(const struct shstk_trace *trace, size_t index, struct shstk_frame *frame);

/* Entries that may be live or stale, those that a jump abandoned, and with SHSTK_SOURCE_DEDUCED the
 * possible callers at a gap. None is among the frames. */
bool shstk_trace_candidate(const struct shstk_trace *trace, size_t index,
                           struct shstk_frame *frame);

/* The other addresses that a trace can name. Each is a list, and most have one item or none. */
enum shstk_place {
  SHSTK_PLACE_EXPECTED,    /* where a refused return should have gone */
  SHSTK_PLACE_FOUND,       /* where it tried to go */
  SHSTK_PLACE_INSTRUCTION, /* that faulted, or branched to a bad address */
  SHSTK_PLACE_RECURSION,   /* a call in each function of a recursion that exhausted the stack */
  SHSTK_PLACE_LARGE_FRAME, /* one that takes most of an exhausted stack by itself */
  SHSTK_PLACE_FRAME_POINTER_WALK, /* what each ordinary walk finds, without inlined calls */
  SHSTK_PLACE_UNWIND_RULE_WALK
};

/* A place is no frame of the trace, so its `source`, and the flags from `inlined` on, are zero. */
bool shstk_trace_place(const struct shstk_trace *trace, enum shstk_place place, size_t index,
                       struct shstk_frame *frame);

enum shstk_verdict {
  SHSTK_VERDICT_UNKNOWN,
  SHSTK_VERDICT_INTACT,
  SHSTK_VERDICT_DAMAGED
};

/* The ordinary stack, compared with the shadow stack. Without one, it is never called intact. */
struct shstk_check {
  size_t size;
  enum shstk_verdict verdict;
  enum shstk_reason reason_code; /* why it is unknown */
  const char *reason;            /* the same in words */
  size_t checked;                /* return addresses that were compared with a shadow entry */
  size_t total;                  /* return addresses of the live frames */

  /* The range that was overwritten, as far as its bytes show. The size is 0 where none is known. */
  uint64_t overwritten_address;
  uint64_t overwritten_size;
  const uint8_t *overwritten_bytes; /* at most the first 256. They last as strings do */
  size_t overwritten_byte_count;
};

void shstk_trace_check(const struct shstk_trace *trace, struct shstk_check *check);

enum shstk_slot_kind {
  SHSTK_SLOT_RETURN_ADDRESS,
  SHSTK_SLOT_FRAME_POINTER, /* the caller's, as this frame saved it */
  SHSTK_SLOT_CANARY,
  SHSTK_SLOT_SAVED_REGISTER /* any other that this frame saved, or a callee that has returned */
};

/* One wrong slot of the ordinary stack. */
struct shstk_damage {
  size_t size;
  size_t frame; /* as shstk_trace_frame's index */
  enum shstk_slot_kind kind;
  uint64_t slot;     /* its address */
  uint64_t expected; /* 0 for a saved register, or a return address that is not certain */
  uint64_t found;
  char text[16]; /* the bytes found, where they read as text; else "" */
};

bool shstk_trace_damage(const struct shstk_trace *trace, size_t index, struct shstk_damage *damage);

/* A local buffer that may have overflowed. */
struct shstk_suspect {
  size_t size;
  const char *variable;
  const char *function;
  const char *type;
  size_t frame;
  uint64_t address;
  uint64_t length;  /* in bytes. 0, as is `address`, for a variable-length array */
  uint64_t overrun; /* at least this many bytes were written past its end; 0 if that was stopped */
  const char *file; /* of its declaration */
  unsigned line;
};

/* The likeliest comes first. Any others fit the evidence too. */
bool shstk_trace_suspect(const struct shstk_trace *trace, size_t index,
                         struct shstk_suspect *suspect);

/* A store, or a call into a library, that may have written the overflow. */
struct shstk_writer {
  size_t size;
  const char *callee; /* NULL for a store, and for a call of a function with no known name */
  bool observed;      /* a watchpoint saw the write. Otherwise it is inferred */
};

/* The likeliest comes first. Any others fit the evidence too. */
bool shstk_trace_writer(const struct shstk_trace *trace, size_t index, struct shstk_writer *writer);

/* At depth 0, the line of the program that wrote; then its callers, at least as far as the function
 * that holds the buffer. Each is given as a place is. */
bool shstk_trace_writer_place(const struct shstk_trace *trace, size_t index, size_t depth,
                              struct shstk_frame *frame);

enum shstk_origin_kind {
  SHSTK_ORIGIN_BEGAN_OUTSIDE, /* the write began about here, and ran on into the stack */
  SHSTK_ORIGIN_COPIED_FROM /* the overflow's bytes lie here too, so this is their likely source */
};

/* A place outside the stack that an overflow came from. */
struct shstk_origin {
  size_t size;
  uint64_t address;
  uint64_t length;      /* of the bytes that match; 0 for the start of a write */
  const char *module;   /* whose data it is; NULL for the heap */
  const char *variable; /* NULL unless a symbol covers it */
};

/* False where the evidence shows no such place. */
bool shstk_trace_origin(const struct shstk_trace *trace, enum shstk_origin_kind kind,
                        struct shstk_origin *origin);

/* A word of the stack that recovery has considered as a return address. */
struct shstk_scanned_word {
  size_t size;
  uint64_t slot; /* its address */
  uint64_t value;
  const char *module; /* that the value points into */
  const char *function;
  bool taken;              /* as a frame of the trace */
  const char *reason;      /* as one word */
  const char *explanation; /* for people, with the arithmetic: its words may change */
};

/* Each word that points into code, from each gap up to the end of the search. There are none
 * without the option `explain`, or where there was no gap to search. */
bool shstk_trace_scanned_word(const struct shstk_trace *trace, size_t index,
                              struct shstk_scanned_word *word);

enum shstk_walk_kind {
  SHSTK_WALK_FRAME_POINTERS,
  SHSTK_WALK_UNWIND_RULES
};

/* What about a frame misleads an ordinary unwinder. */
enum shstk_departure {
  SHSTK_DEPARTS_NOWHERE,
  SHSTK_DEPARTS_NO_FRAME_POINTER,
  SHSTK_DEPARTS_FRAME_POINTER_REUSED, /* as an ordinary register */
  SHSTK_DEPARTS_LEAF,
  SHSTK_DEPARTS_PROLOGUE,
  SHSTK_DEPARTS_SIGNAL,
  SHSTK_DEPARTS_NO_RULES,
  SHSTK_DEPARTS_WRONG_RULES,
  SHSTK_DEPARTS_OVERWRITTEN,
  SHSTK_DEPARTS_UNREADABLE
};

/* Where an ordinary unwinder first differs from the trace. */
struct shstk_walk {
  size_t size;
  enum shstk_departure departure;
  const char *explanation; /* follows the culprit's name, as "keeps no frame pointer" does */
  size_t frame;            /* the first that it misses */
  size_t culprit;          /* the one that misled it */
  const char *reason;      /* the departure as one word */
};

/* False without the option `compare`, and where the true frames are not known. */
bool shstk_trace_walk(const struct shstk_trace *trace, enum shstk_walk_kind kind,
                      struct shstk_walk *walk);

enum shstk_crash_kind {
  SHSTK_CRASH_UNEXPLAINED,
  SHSTK_CRASH_REFUSED_RETURN,
  SHSTK_CRASH_ABORT_MESSAGE,
  SHSTK_CRASH_STACK_EXHAUSTED,
  SHSTK_CRASH_BAD_CALL,
  SHSTK_CRASH_BAD_JUMP, /* with no instruction, it may have been a call or a return too */
  SHSTK_CRASH_BAD_RETURN,
  SHSTK_CRASH_BAD_ACCESS,
  SHSTK_CRASH_MISALIGNED_ACCESS,
  SHSTK_CRASH_DIVISION_BY_ZERO,
  SHSTK_CRASH_INSTRUCTION,
  SHSTK_CRASH_UNCAUGHT_EXCEPTION /* of C++ */
};

enum shstk_access {
  SHSTK_ACCESS_NONE,
  SHSTK_ACCESS_READ,
  SHSTK_ACCESS_WRITE /* or a change in place */
};

/* Why the program died. */
struct shstk_crash_cause {
  size_t size;
  enum shstk_crash_kind kind;
  enum shstk_access access;
  const char *summary;     /* for people: its words may change */
  const char *message;     /* what glibc said as it aborted, or an exception's what() */
  const char *instruction; /* the one at SHSTK_PLACE_INSTRUCTION, disassembled */
  bool in_handler;         /* a signal handler caught the fault, and the program ended inside it */
  bool has_address;
  uint64_t address; /* that was accessed, or branched to */

  /* Of an exhausted stack; each 0 where unknown. */
  uint64_t stack_size;
  uint64_t large_frame_size;
  size_t depth;

  const char *exception_type;
};

/* False unless this thread crashed and its last state proves why. */
bool shstk_trace_cause(const struct shstk_trace *trace, struct shstk_crash_cause *cause);

/* What a debugger that unwinds the ordinary stack must be told of a frame, to get past damage. */
struct shstk_hint {
  size_t size;
  uint64_t pc; /* these two say which frame */
  uint64_t stack_pointer;
  uint64_t cfa;        /* its canonical frame address */
  uint64_t function;   /* where its code starts; set with either of the next two */
  bool needs_help;     /* a debugger would get its caller wrong: use the registers below */
  bool ends_backtrace; /* its caller is not known: stop here */
  bool overwritten;
  uint64_t known_registers; /* a bit for each of the next that is right; the others are lost */
  uint64_t registers[64];   /* the caller's, by shstk_register_name's index */

  /* A debugger shows every frame as certain, so tell its user of these. */
  bool deduced;
  bool has_other_pcs;  /* so the line, inlined calls and variables at `pc` may be the wrong ones */
  bool is_wild_return; /* `pc` is where a function returned to. The caller is that function's */
  bool skips_frames;   /* frames of generated code may be missing before the caller */

  /* Where `needs_help`: the address after each tail call that is certain to lie between the frame
   * and its caller, innermost first. A debugger shows a frame for each. */
  size_t tail_call_count;
  uint64_t tail_calls[16];
  bool is_precaution; /* the stack shows no damage, and a debugger may know better than this hint */
};

/* One for each frame that is not inlined, from the innermost out, and for some of the hooks that a
 * trace leaves out. Set `*cursor` to 0 for the first. False after the last. */
bool shstk_trace_next_hint(const struct shstk_trace *trace, size_t *cursor,
                           struct shstk_hint *hint);

/* ---- Sampling ---- */

struct shstk_sample_options {
  size_t size;
  const char *executable; /* these three are as in shstk_snapshot_options */
  int32_t thread;
  bool compare;
  unsigned rate; /* ticks a second; 99 by default */

  /* These two are called on threads of the library's own, one at a time, while the caller waits. */
  void *context;
  /* Is given the threads that were running at a tick, a few at a time. They are running again by
   * then. The snapshot lasts until this returns, and has no signature. */
  void (*on_sample)(void *context, const struct shstk_snapshot *snapshot);
  /* Is asked before each tick, and a hundred times a second at least. False ends the sampling. */
  bool (*goes_on)(void *context, uint64_t microseconds);
};

struct shstk_sampling {
  size_t size;
  uint64_t microseconds; /* from the end of the first tick, which opens most files */
  uint64_t ticks;
  uint64_t missed_ticks; /* that came while an earlier one was still being worked on */
  uint64_t lost_samples; /* of threads that ended, or would not stop, once they had been asked to */
  bool process_ended;
};

/* Samples another process's running threads, until `goes_on` says no or the process ends. A thread
 * is attached to only for each sample, and is let go also if the caller is killed. Perf events stop
 * it outside any system call; where they cannot, a warning says so. `result` is filled in on
 * failure too. The warnings are at shstk_reader_warning.
 *
 * Samples are prompt unless SIGCHLD is ignored. Any SIGCHLD may be taken from the caller, which
 * gets one at the end in their place. */
bool shstk_sample_process(struct shstk_reader *reader, int32_t pid,
                          const struct shstk_sample_options *options, struct shstk_sampling *result,
                          struct shstk_error *error);

/* ---- Reports ---- */

enum shstk_style {
  SHSTK_STYLE_PLAIN,
  SHSTK_STYLE_ADDRESS,
  SHSTK_STYLE_FUNCTION,
  SHSTK_STYLE_FILE,
  SHSTK_STYLE_VARIABLE,
  SHSTK_STYLE_ALERT,
  SHSTK_STYLE_ASIDE
};

struct shstk_report_options {
  size_t size;
  bool json;                 /* instead of text. Only the two limits apply to it */
  bool check;                /* add the table of slots */
  bool source;               /* add each frame's source line */
  unsigned source_context;   /* and this many on each side */
  size_t limit;              /* of frames for each thread */
  const char *const *styles; /* a terminal's escape sequence, or NULL, for each shstk_style */
  size_t style_count;
  size_t thread_limit; /* at most this many threads */
  bool each_thread;    /* list threads with identical stacks one by one, and not together */
  /* In the form of AddressSanitizer's reports, unless `json` is set. Only the two limits apply. */
  bool sanitizer;
};

/* Writes what shstk-bt would, in UTF-8, with all text from the program escaped. JSON includes the
 * warnings, and text does not. Errors of writing are left in the stream, for the caller to find. */
bool shstk_snapshot_write(struct shstk_snapshot *snapshot, FILE *stream,
                          const struct shstk_report_options *options, struct shstk_error *error);

/* The same as a string, which the caller frees. */
char *shstk_snapshot_format(struct shstk_snapshot *snapshot,
                            const struct shstk_report_options *options, struct shstk_error *error);

struct shstk_repair {
  size_t size;
  size_t words_changed;
  const char *description; /* a line for each, already escaped; lasts until the next repair */
  bool partial;            /* the copy gives only a part of some chain; a new warning says which */
};

/* Writes a copy of the core in which any debugger sees the true chain. `descriptor` is an empty
 * regular file. The core is read again, so it must not have come through a pipe. Only words that
 * are certain are changed. Fails with SHSTK_ERROR_ABSENT, having written nothing, where a chain is
 * broken and nothing would mend it. */
bool shstk_snapshot_repair(struct shstk_snapshot *snapshot, int descriptor,
                           struct shstk_repair *repair, struct shstk_error *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
