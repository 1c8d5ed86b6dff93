# The everyday use: pick some records of a log, and print them in another shape.
select(.status < 500 and (.path | startswith("/api")))
| {id, who: .user.name, slow: (.seconds > 1), tags: (.tags | map(. + "!") | join(","))}
