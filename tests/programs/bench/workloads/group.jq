# A report on a whole log, which sorts and compares values.
[., inputs]
| group_by(.user.name)
| map({
    name: .[0].user.name,
    requests: length,
    seconds: (map(.seconds) | add),
    paths: (map(.path) | unique | length),
    tags: ([.[].tags[]] | unique)
  })
| sort_by(-.requests, .name)
