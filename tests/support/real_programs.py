"""The four programs that the software shadow stack is timed on: how to build and run each.

    jq = REAL_PROGRAMS["jq"]
    executable = jq.build(folder, [SHSTK_CC, "gcc"])
    for name, arguments in jq.workloads(folder).items(): ...

A workload takes 0.2 to 0.4 s in a plain build, and prints the same in every build.
"""

import json
import random
import re
from pathlib import Path

from support import lua, sources
from support.tools import PROGRAMS, run

WORKLOADS = PROGRAMS / "bench" / "workloads"
STEP_TIMEOUT = 1800


class Program:
    name = ""
    title = ""
    options = ()
    libraries = ("-lm",)

    def files(self):
        """The sources, which are fetched if need be."""
        raise NotImplementedError

    def workloads(self, folder):
        """Each workload's arguments, by its name. Its input is written into `folder`."""
        raise NotImplementedError

    def executable(self, folder):
        return Path(folder).resolve() / self.name

    def commands(self, folder, cc, compile_flags=(), link_flags=()):
        """Prepare `folder`. Returns the commands that compile each file at -O2, and then link."""
        folder = Path(folder).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        command = [*cc, "-O2", *compile_flags]
        objects = {path: folder / f"{path.stem}.o" for path in self.files()}
        steps = [[*self.options, "-c", path, "-o", output] for path, output in objects.items()]
        link = [*objects.values(), *link_flags, *self.libraries, "-o", self.executable(folder)]
        return [[*command, *step] for step in [*steps, link]]

    def build(self, folder, cc, compile_flags=(), link_flags=()):
        """Run those commands with the compiler `cc`, and return the executable."""
        for command in self.commands(folder, cc, compile_flags, link_flags):
            run(*command, timeout=STEP_TIMEOUT)
        return self.executable(folder)


class Lua(Program):
    name = "lua"
    title = "Lua"
    options = ("-DLUA_USE_LINUX",)

    def files(self):
        return lua.files()

    def workloads(self, folder):
        return {
            "mixed": [lua.WORKLOAD, "1"],
            "library": [WORKLOADS / "library.lua"],
            "objects": [WORKLOADS / "objects.lua"],
        }


class SharedLua(Lua):
    """All but the main program is in a shared library."""

    name = "shared-lua"
    title = "Lua as a shared library"

    def commands(self, folder, cc, compile_flags=(), link_flags=()):
        *steps, link = super().commands(folder, cc, ["-fPIC", *compile_flags], link_flags)
        main, library = (Path(folder).resolve() / name for name in ("lua.o", "liblua.so"))
        shared = [*(word for word in link[:-1] if word != main), library, "-shared"]
        return [*steps, shared, [*cc, *compile_flags, main, library, *link[-2:]]]


class Jq(Program):
    """Built without its configure script, so that the time of a build is the compiler's."""

    name = "jq"
    title = "jq"
    options = ("-D_GNU_SOURCE", "-DIEEE_8087", "-DHAVE_ALLOCA_H", "-DHAVE_MEMMEM")

    def files(self):
        folder = sources.jq() / "src"
        return sorted(path for path in folder.glob("*.c") if path.name != "inject_errors.c")

    def commands(self, folder, cc, compile_flags=(), link_flags=()):
        generated = Path(folder).resolve() / "src"
        generated.mkdir(parents=True, exist_ok=True)
        (generated / "version.h").write_text('#define JQ_VERSION "1.6"\n')
        with open(sources.jq() / "src" / "builtin.jq") as builtins:
            (generated / "builtin.inc").write_text("\n".join(map(json.dumps, builtins)))
        return super().commands(folder, cc, [f"-I{generated.parent}", *compile_flags], link_flags)

    def workloads(self, folder):
        log = folder / "requests.json"
        log.write_text("".join(f"{json.dumps(request)}\n" for request in _requests(16000)))
        return {
            "select": ["-c", "-f", WORKLOADS / "select.jq", log],
            "group": ["-f", WORKLOADS / "group.jq", log],
            "compute": ["-n", "-f", WORKLOADS / "compute.jq"],
        }


class Sqlite(Program):
    name = "sqlite"
    title = "SQLite"

    def files(self):
        return [sources.sqlite() / name for name in ("sqlite3.c", "shell.c")]

    def workloads(self, folder):
        statements = folder / "statements.sql"
        statements.write_text("".join(f"{statement};\n" for statement in _statements(12000)))
        scripts = [WORKLOADS / "write.sql", WORKLOADS / "query.sql", statements]
        options = ["-bail", "-init", "/dev/null", ":memory:"]
        return {script.stem: [*options, f".read '{script}'"] for script in scripts}


class Cxx(Program):
    name = "cxx"
    title = "C++"
    # Before C++20, std::string's functions come ready-made from libstdc++, without our flags.
    options = ("-std=c++20",)

    def files(self):
        return [WORKLOADS / "library.cc"]

    def commands(self, folder, cc, compile_flags=(), link_flags=()):
        return super().commands(folder, [_for_cxx(word) for word in cc], compile_flags, link_flags)

    def workloads(self, folder):
        return {name: [name] for name in ("regex", "containers", "objects")}


def _for_cxx(word):
    """The C++ driver, if this word of a command names a C compiler."""
    drivers = {"gcc": "g++", "clang": "clang++"}
    return re.sub(r"\b(gcc|clang)(?=(-\d+)?$)", lambda name: drivers[name[1]], str(word))


def _requests(count):
    """The records of a web server's log."""
    chance = random.Random(1)
    for number in range(count):
        user = chance.randrange(400)
        yield {
            "id": number,
            "user": {"name": f"user {user}", "admin": user < 10},
            "path": f"/{chance.choice(['api', 'api', 'static'])}/item/{chance.randrange(300)}",
            "status": chance.choice([200, 200, 200, 304, 404, 500]),
            "seconds": round(chance.expovariate(2), 3),
            "tags": chance.sample(["cached", "mobile", "retry", "signed", "zipped"], user % 4),
        }


def _statements(count):
    """Small statements, whose cost lies in parsing and planning them."""
    chance = random.Random(1)
    yield "CREATE TABLE note(id INTEGER PRIMARY KEY, owner INTEGER, body TEXT)"
    yield "CREATE INDEX by_owner ON note(owner)"
    for number in range(count):
        yield f"INSERT INTO note VALUES ({number}, {chance.randrange(2000)}, 'note {number}')"
        yield f"SELECT count(*), max(body) FROM note WHERE owner = {chance.randrange(2000)}"
        if number % 4 == 0:
            yield f"UPDATE note SET body = upper(body) WHERE id = {chance.randint(0, number)}"


REAL_PROGRAMS = {program.name: program for program in (Lua(), Jq(), Sqlite(), Cxx())}
SHARED_LUA = SharedLua()
