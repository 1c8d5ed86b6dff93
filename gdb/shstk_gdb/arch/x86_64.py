"""x86-64."""

from .architecture import Architecture

ARCHITECTURE = Architecture(
    ("i386:x86-64", "i386:x86-64:intel"),
    machine=62,
    pc="rip",
    sp="rsp",
    link=None,
    pushed_by_call=8,
    thread_registers=("fs_base", "gs_base"),
    find_saved_link=None,
    watchpoints=4,
    host_name="x86_64",
    cpu_feature="user_shstk",
    regset_indexes={"rip": 16, "rsp": 19},
    shadow_pointer="pl3_ssp",
    shadow_regset=0x204,  # NT_X86_SHSTK
    shadow_regset_words=1,
)
