"""libshstk-trace's headers, for ctypes. Written by generate_binding.py: do not edit."""

# fmt: off
# ruff: noqa: E501, F403, F405
from ctypes import *
from typing import Any

ERROR_NONE = 0
ERROR_SYSTEM = 1
ERROR_ABSENT = 2
ERROR_UNSUPPORTED = 3
ERROR_TRUNCATED = 4
ERROR_CORRUPT = 5
ERROR_USAGE = 6
ReaderOptionsMayDownload = CFUNCTYPE(c_bool, c_void_p)
SnapshotOptionsProgress = CFUNCTYPE(None, c_void_p, c_uint64, c_uint64)
SnapshotOptionsFindFile = CFUNCTYPE(c_void_p, c_void_p, c_uint64)
TargetReadMemory = CFUNCTYPE(c_size_t, c_void_p, c_uint64, c_void_p, c_size_t)
TargetReadRegister = CFUNCTYPE(c_bool, c_void_p, c_int32, c_char_p, POINTER(c_uint64))
SHADOW_NONE = 0
SHADOW_HARDWARE = 1
SHADOW_SOFTWARE = 2
REASON_NONE = 0
REASON_NO_SHADOW_STACK = 1
REASON_SWITCHED_OFF = 2
REASON_NOT_STOPPED = 3
REASON_TRUNCATED = 4
REASON_MISSING_MEMORY = 5
REASON_CORRUPT = 6
REASON_NO_POINTER = 7
REASON_FULL = 8
REASON_STALE_ENTRIES = 9
REASON_LIMIT = 10
REASON_UNCHECKED = 11
REASON_FRAME_LOST = 12
REASON_STACK_SWITCH = 13
REASON_UNEXPLAINED = 14
REFUSAL_NONE = 0
REFUSAL_OVERWRITTEN = 1
REFUSAL_STACK_POINTER = 2
REFUSAL_JUMP = 3
REFUSAL_STACK_SWITCH = 4
SOURCE_REGISTERS = 0
SOURCE_SHADOW = 1
SOURCE_SIGNAL_CONTEXT = 2
SOURCE_UNWIND = 3
SOURCE_SCAN = 4
SOURCE_DEDUCED = 5
PLACE_EXPECTED = 0
PLACE_FOUND = 1
PLACE_INSTRUCTION = 2
PLACE_RECURSION = 3
PLACE_LARGE_FRAME = 4
PLACE_FRAME_POINTER_WALK = 5
PLACE_UNWIND_RULE_WALK = 6
VERDICT_UNKNOWN = 0
VERDICT_INTACT = 1
VERDICT_DAMAGED = 2
SLOT_RETURN_ADDRESS = 0
SLOT_FRAME_POINTER = 1
SLOT_CANARY = 2
WALK_FRAME_POINTERS = 0
WALK_UNWIND_RULES = 1
DEPARTS_NOWHERE = 0
DEPARTS_NO_FRAME_POINTER = 1
DEPARTS_FRAME_POINTER_REUSED = 2
DEPARTS_LEAF = 3
DEPARTS_PROLOGUE = 4
DEPARTS_SIGNAL = 5
DEPARTS_NO_RULES = 6
DEPARTS_WRONG_RULES = 7
DEPARTS_OVERWRITTEN = 8
DEPARTS_UNREADABLE = 9
CRASH_UNEXPLAINED = 0
CRASH_REFUSED_RETURN = 1
CRASH_ABORT_MESSAGE = 2
CRASH_STACK_EXHAUSTED = 3
CRASH_BAD_CALL = 4
CRASH_BAD_JUMP = 5
CRASH_BAD_RETURN = 6
CRASH_BAD_ACCESS = 7
CRASH_MISALIGNED_ACCESS = 8
CRASH_DIVISION_BY_ZERO = 9
CRASH_INSTRUCTION = 10
ACCESS_NONE = 0
ACCESS_READ = 1
ACCESS_WRITE = 2
SampleOptionsOnSample = CFUNCTYPE(None, c_void_p, c_void_p)
SampleOptionsGoesOn = CFUNCTYPE(c_bool, c_void_p, c_uint64)
STYLE_PLAIN = 0
STYLE_ADDRESS = 1
STYLE_FUNCTION = 2
STYLE_FILE = 3
STYLE_VARIABLE = 4
STYLE_ALERT = 5
STYLE_ASIDE = 6
GroupOptionsOnCore = CFUNCTYPE(None, c_void_p, c_char_p, c_char_p, c_size_t, c_size_t)
STACKS_TRUE = 0
STACKS_FRAME_POINTERS = 1
STACKS_UNWIND_RULES = 2
ProfileOptionsGoesOn = CFUNCTYPE(c_bool, c_void_p, c_uint64, c_uint64)
PROFILE_TEXT = 0
PROFILE_SUMMARY = 1
PROFILE_FOLDED = 2
PROFILE_JSON = 3

class Error(Structure):
    _fields_ = (
        ("code", c_int),
        ("message", c_char * 1024),
    )

class ReaderOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("sysroot", c_char_p),
        ("debug_dirs", POINTER(c_char_p)),
        ("debug_dir_count", c_size_t),
        ("sysroot_remedy", c_char_p),
        ("debug_dir_remedy", c_char_p),
        ("one_thread_remedy", c_char_p),
        ("all_threads_remedy", c_char_p),
        ("context", c_void_p),
        ("may_download", ReaderOptionsMayDownload),
    )

class SnapshotOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("executable", c_char_p),
        ("thread", c_int32),
        ("compare", c_bool),
        ("defer", c_bool),
        ("context", c_void_p),
        ("progress", SnapshotOptionsProgress),
        ("find_file", SnapshotOptionsFindFile),
        ("time", c_int64),
        ("explain", c_bool),
    )

class Target(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("machine", c_uint16),
        ("context", c_void_p),
        ("read_memory", TargetReadMemory),
        ("read_register", TargetReadRegister),
        ("threads", POINTER(c_int32)),
        ("thread_count", c_size_t),
        ("signal", c_int),
        ("signal_code", c_int),
        ("fault_address", c_uint64),
        ("maps", c_char_p),
        ("auxiliary_vector", POINTER(c_uint64)),
        ("auxiliary_vector_words", c_size_t),
        ("thread_names", POINTER(c_char_p)),
    )

class Program(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("executable", c_char_p),
        ("command", c_char_p),
        ("signal_name", c_char_p),
        ("signal_code", c_char_p),
        ("signal", c_int),
        ("machine", c_uint16),
        ("has_runtime", c_bool),
        ("has_fault_address", c_bool),
        ("fault_address", c_uint64),
        ("signature", c_char_p),
        ("architecture", c_char_p),
        ("time", c_int64),
        ("pid", c_int32),
    )

class Module(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("path", c_char_p),
        ("start", c_uint64),
        ("end", c_uint64),
        ("bias", c_uint64),
        ("build_id", c_char * 136),
    )

class ThreadState(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("tid", c_int32),
        ("crashed", c_bool),
        ("gap_after", c_bool),
        ("has_shadow_pointer", c_bool),
        ("shadow_pointer", c_uint64),
        ("shadow_kind", c_int),
        ("refusal", c_int),
        ("incomplete_code", c_int),
        ("incomplete_reason", c_char_p),
        ("frame_count", c_size_t),
        ("candidate_count", c_size_t),
        ("name", c_char_p),
    )

class Frame(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("pc", c_uint64),
        ("module", c_char_p),
        ("offset", c_uint64),
        ("function", c_char_p),
        ("file", c_char_p),
        ("line", c_uint),
        ("source", c_int),
        ("has_offset", c_bool),
        ("inlined", c_bool),
        ("gap_before", c_bool),
        ("abandoned", c_bool),
        ("overwritten", c_bool),
        ("gap_bytes", c_uint64),
        ("other_pcs", POINTER(c_uint64)),
        ("other_pc_count", c_size_t),
        ("exact", c_bool),
        ("returning", c_bool),
        ("function_offset", c_uint64),
        ("folded_with", c_char_p),
    )

class Check(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("verdict", c_int),
        ("reason_code", c_int),
        ("reason", c_char_p),
        ("checked", c_size_t),
        ("total", c_size_t),
        ("overwritten_address", c_uint64),
        ("overwritten_size", c_uint64),
        ("overwritten_bytes", POINTER(c_uint8)),
        ("overwritten_byte_count", c_size_t),
    )

class Damage(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("frame", c_size_t),
        ("kind", c_int),
        ("slot", c_uint64),
        ("expected", c_uint64),
        ("found", c_uint64),
        ("text", c_char * 16),
    )

class Suspect(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("variable", c_char_p),
        ("function", c_char_p),
        ("type", c_char_p),
        ("frame", c_size_t),
        ("address", c_uint64),
        ("length", c_uint64),
        ("overrun", c_uint64),
        ("file", c_char_p),
        ("line", c_uint),
    )

class ScannedWord(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("slot", c_uint64),
        ("value", c_uint64),
        ("module", c_char_p),
        ("function", c_char_p),
        ("taken", c_bool),
        ("reason", c_char_p),
        ("explanation", c_char_p),
    )

class Walk(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("departure", c_int),
        ("explanation", c_char_p),
        ("frame", c_size_t),
        ("culprit", c_size_t),
        ("reason", c_char_p),
    )

class CrashCause(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("kind", c_int),
        ("access", c_int),
        ("summary", c_char_p),
        ("message", c_char_p),
        ("instruction", c_char_p),
        ("in_handler", c_bool),
        ("has_address", c_bool),
        ("address", c_uint64),
        ("stack_size", c_uint64),
        ("large_frame_size", c_uint64),
        ("depth", c_size_t),
    )

class Hint(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("pc", c_uint64),
        ("stack_pointer", c_uint64),
        ("cfa", c_uint64),
        ("function", c_uint64),
        ("needs_help", c_bool),
        ("ends_backtrace", c_bool),
        ("overwritten", c_bool),
        ("known_registers", c_uint64),
        ("registers", c_uint64 * 64),
        ("deduced", c_bool),
        ("has_other_pcs", c_bool),
        ("is_wild_return", c_bool),
    )

class SampleOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("executable", c_char_p),
        ("thread", c_int32),
        ("compare", c_bool),
        ("rate", c_uint),
        ("context", c_void_p),
        ("on_sample", SampleOptionsOnSample),
        ("goes_on", SampleOptionsGoesOn),
    )

class Sampling(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("microseconds", c_uint64),
        ("ticks", c_uint64),
        ("missed_ticks", c_uint64),
        ("lost_samples", c_uint64),
        ("process_ended", c_bool),
    )

class ReportOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("json", c_bool),
        ("check", c_bool),
        ("source", c_bool),
        ("source_context", c_uint),
        ("limit", c_size_t),
        ("styles", POINTER(c_char_p)),
        ("style_count", c_size_t),
        ("thread_limit", c_size_t),
        ("each_thread", c_bool),
    )

class Repair(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("words_changed", c_size_t),
        ("description", c_char_p),
        ("partial", c_bool),
    )

class GroupOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("reader", POINTER(ReaderOptions)),
        ("snapshot", POINTER(SnapshotOptions)),
        ("report", POINTER(ReportOptions)),
        ("jobs", c_size_t),
        ("context", c_void_p),
        ("on_core", GroupOptionsOnCore),
    )

class Group(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("signature", c_char_p),
        ("cores", POINTER(c_char_p)),
        ("count", c_size_t),
        ("example", c_char_p),
        ("report", c_char_p),
        ("warnings", POINTER(c_char_p)),
        ("warning_count", c_size_t),
        ("damaged", c_bool),
    )

class ProfileOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("executable", c_char_p),
        ("thread", c_int32),
        ("rate", c_uint),
        ("compare", c_bool),
        ("stacks", c_int),
        ("microseconds", c_uint64),
        ("context", c_void_p),
        ("goes_on", ProfileOptionsGoesOn),
    )

class ProfileTotals(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("samples", c_uint64),
        ("partial", c_uint64),
        ("judged", c_uint64),
        ("wrong", c_uint64 * 2),
    )

class Stack(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("samples", c_uint64),
        ("functions", POINTER(c_char_p)),
        ("depth", c_size_t),
    )

class Culprit(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("function", c_char_p),
        ("module", c_char_p),
        ("reason", c_char_p),
        ("explanation", c_char_p),
        ("remedy", c_char_p),
        ("samples", c_uint64),
    )

# Each function's result, then its parameters.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "shstk_escape": (c_void_p, c_char_p),
    "shstk_is_system_code": (c_bool, c_char_p, c_char_p, c_char_p),
    "shstk_reader_open": (c_void_p, POINTER(ReaderOptions), POINTER(Error)),
    "shstk_reader_close": (None, c_void_p),
    "shstk_reader_warning": (c_char_p, c_void_p, c_size_t),
    "shstk_snapshot_open_core": (c_void_p, c_void_p, c_char_p, POINTER(SnapshotOptions), POINTER(Error)),
    "shstk_snapshot_open_stream": (c_void_p, c_void_p, c_int, POINTER(SnapshotOptions), POINTER(Error)),
    "shstk_snapshot_open_process": (c_void_p, c_void_p, c_int32, POINTER(SnapshotOptions), POINTER(Error)),
    "shstk_snapshot_open_target": (c_void_p, c_void_p, POINTER(Target), POINTER(SnapshotOptions), POINTER(Error)),
    "shstk_register_name": (c_char_p, c_uint16, c_size_t),
    "shstk_snapshot_may_have_refusal": (c_bool, c_void_p),
    "shstk_snapshot_finish": (c_bool, c_void_p, POINTER(Error)),
    "shstk_snapshot_close": (None, c_void_p),
    "shstk_snapshot_program": (None, c_void_p, POINTER(Program)),
    "shstk_snapshot_next_module": (c_bool, c_void_p, POINTER(c_size_t), POINTER(Module)),
    "shstk_snapshot_warning": (c_char_p, c_void_p, c_size_t),
    "shstk_snapshot_trace": (c_void_p, c_void_p, c_size_t),
    "shstk_trace_thread": (None, c_void_p, POINTER(ThreadState)),
    "shstk_trace_frame": (c_bool, c_void_p, c_size_t, POINTER(Frame)),
    "shstk_trace_candidate": (c_bool, c_void_p, c_size_t, POINTER(Frame)),
    "shstk_trace_place": (c_bool, c_void_p, c_int, c_size_t, POINTER(Frame)),
    "shstk_trace_check": (None, c_void_p, POINTER(Check)),
    "shstk_trace_damage": (c_bool, c_void_p, c_size_t, POINTER(Damage)),
    "shstk_trace_suspect": (c_bool, c_void_p, c_size_t, POINTER(Suspect)),
    "shstk_trace_scanned_word": (c_bool, c_void_p, c_size_t, POINTER(ScannedWord)),
    "shstk_trace_walk": (c_bool, c_void_p, c_int, POINTER(Walk)),
    "shstk_trace_cause": (c_bool, c_void_p, POINTER(CrashCause)),
    "shstk_trace_next_hint": (c_bool, c_void_p, POINTER(c_size_t), POINTER(Hint)),
    "shstk_sample_process": (c_bool, c_void_p, c_int32, POINTER(SampleOptions), POINTER(Sampling), POINTER(Error)),
    "shstk_snapshot_write": (c_bool, c_void_p, c_void_p, POINTER(ReportOptions), POINTER(Error)),
    "shstk_snapshot_format": (c_void_p, c_void_p, POINTER(ReportOptions), POINTER(Error)),
    "shstk_snapshot_repair": (c_bool, c_void_p, c_int, POINTER(Repair), POINTER(Error)),
    "shstk_groups_open": (c_void_p, POINTER(c_char_p), c_size_t, POINTER(GroupOptions), POINTER(Error)),
    "shstk_groups_close": (None, c_void_p),
    "shstk_groups_group": (c_bool, c_void_p, c_size_t, POINTER(Group)),
    "shstk_groups_failure": (c_char_p, c_void_p, c_size_t, POINTER(c_char_p)),
    "shstk_groups_write": (None, c_void_p, c_void_p),
    "shstk_profile_process": (c_bool, c_void_p, c_int32, POINTER(ProfileOptions), POINTER(c_void_p), POINTER(Error)),
    "shstk_profile_close": (None, c_void_p),
    "shstk_profile_count": (None, c_void_p, POINTER(ProfileTotals)),
    "shstk_profile_stack": (c_bool, c_void_p, c_size_t, POINTER(Stack)),
    "shstk_profile_culprit": (c_bool, c_void_p, c_int, c_bool, c_size_t, POINTER(Culprit)),
    "shstk_profile_write": (None, c_void_p, c_void_p, c_int, c_size_t),
}
