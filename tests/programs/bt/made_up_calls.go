// Stops under a call that Go's runtime has made up: that of sigpanic after a fault or, given an
// argument, that of asyncPreempt in a loop which makes no calls.
package main

import "os"

var nowhere *int
var count int

//go:noinline
func store(pointer *int) {
	*pointer = 1 // @fault
}

//go:noinline
func spin() {
	for {
		count++
	}
}

//go:noinline
func work(spins bool) {
	if spins {
		spin()
	}
	store(nowhere)
	count++
}

func main() {
	work(len(os.Args) > 1)
}
