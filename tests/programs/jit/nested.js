// Calls itself through compiled and interpreted functions, prints V8's own stack, and aborts.
function innermost(stop) {
  if (stop) {
    require("fs").writeSync(1, new Error().stack + "\n");
    process.abort();
  }
  return 1;
}
function middle(stop) { return innermost(stop) + 1; }
function outermost(stop) { return middle(stop) + 1; }
Error.stackTraceLimit = 100;
for (let i = 0; i < 20000; i++) outermost(false);
outermost(true);
