<?php
$fiber = new Fiber(function (int $n) {
    while (true) {
        $n = Fiber::suspend(array_sum(range(1, $n)));
    }
});
echo $fiber->start(10), " ", $fiber->resume(100), " ", $fiber->resume(1000), "\n";
preg_match('/^x86_Thread_features:.*/m', file_get_contents("/proc/thread-self/status"), $line);
file_put_contents("php://fd/3", $line[0] ?? "");
