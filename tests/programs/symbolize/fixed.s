# Code whose addresses and lines no compiler or linker version changes.
        .file 1 "server.c"
        .text
        .macro function name, line
        .type \name, @function
\name:  .loc 1 \line
        nop
        .balign 16
        .size \name, . - \name
        .endm

        function parse, 10
        function serve, 20
        function main, 30
