// Goroutines on several threads call C, grow their stacks and recover from nil pointers.
package main

// static int twice(int n) { return 2 * n; }
import "C"

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
)

func sum(n int) int {
	if n == 0 {
		return 0
	}
	return int(C.twice(C.int(n))) + sum(n-1)
}

func follow(pointer *int) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return *pointer
}

func main() {
	results := make(chan int)
	for i := 0; i < 4; i++ {
		go func() {
			runtime.LockOSThread()
			results <- sum(500) + follow(nil)
		}()
	}
	fmt.Println(<-results, <-results, <-results, <-results)
	status, _ := os.ReadFile("/proc/thread-self/status")
	os.NewFile(3, "features").Write(regexp.MustCompile(`x86_Thread_features:.*`).Find(status))
}
