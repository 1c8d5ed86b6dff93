// A loop that is compiled as it runs, code that is thrown away again, and exceptions.
const fs = require("fs");
const add = (a, b) => a + b;
let sum = 0;
for (let i = 0; i < 300000; i++) sum = add(sum, i % 7);
let caught = 0;
for (let i = 0; i < 200; i++) {
  try {
    JSON.parse("{" + add("x", i));
  } catch (error) {
    caught++;
  }
}
Promise.resolve(sum).then((total) => {
  console.log(total, caught, "a1b22".replace(/\d+/g, (digits) => digits.length));
  fs.writeSync(3, fs.readFileSync("/proc/thread-self/status", "utf8").match(/^x86_Thread_features:.*/m)[0]);
});
