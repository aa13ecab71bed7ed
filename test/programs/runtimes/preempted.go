// A loop that only a signal can stop, in a program whose C code comes before its Go code.
package main

// static int one(void) { return 1; }
import "C"
import "runtime"

var total int

//go:noinline
func spin() {
	for step := 0; step < 2e8; step++ {
		total = total*total + step
	}
}

func main() {
	go func() {
		for {
			runtime.GC()
		}
	}()
	total = int(C.one())
	spin()
}
