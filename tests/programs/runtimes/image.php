<?php
// libpng reports a bad file by longjmp, in a module that PHP loads with RTLD_DEEPBIND.
ob_start();
imagepng(imagecreatetruecolor(40, 40));
$png = ob_get_clean();
for ($cut = 0; $cut < 3; $cut++) {
    var_dump(@imagecreatefromstring(substr($png, 0, 50 + $cut)));
}
echo imagesx(imagecreatefromstring($png)), "\n";
preg_match('/^x86_Thread_features:.*/m', file_get_contents("/proc/thread-self/status"), $line);
file_put_contents("php://fd/3", $line[0] ?? "");
