"""AArch64."""

from .architecture import Architecture

ARCHITECTURE = Architecture(
    ("aarch64",),
    machine=183,
    pc="pc",
    sp="sp",
    link="x30",
    host_name="aarch64",
    cpu_feature="gcs",
    shadow_regset=0x410,  # NT_ARM_GCS
    shadow_regset_words=3,
)
