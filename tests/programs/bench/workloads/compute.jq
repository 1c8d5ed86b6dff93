# The interpreter alone, with next to no input or output: recursion, updates and paths.
def fibonacci: if . < 2 then . else (. - 1 | fibonacci) + (. - 2 | fibonacci) end;
def tree: if . == 0 then 1 else {left: (. - 1 | tree), right: (. - 1 | tree)} end;

(23 | fibonacci),
(reduce range(40000) as $i ({}; .["key \($i % 100)"] += $i) | add),
(11 | tree | [paths | length] | add)
